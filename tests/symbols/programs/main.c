/* Spends its time in main > outer > middle > inner, of which the last two are inlined. */

#include <time.h>

unsigned long outer(unsigned long rounds);

int main(void) {
  unsigned long sum = 0;
  while (clock() < CLOCKS_PER_SEC / 20) sum += outer(1000000 + sum % 2);
  return sum == 1;
}

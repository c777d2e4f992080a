// main > multiply and main > divide, which spend their time in GMP's assembly.

#include <gmp.h>

#include "burn.h"

static mpz_t left, right, product, quotient;

FRAME void multiply(void) {
  for (int i = 0; i < 20; ++i) mpz_mul(product, left, right);
}

FRAME void divide(void) {
  for (int i = 0; i < 20; ++i) mpz_tdiv_q(quotient, product, right);
}

int main(void) {
  mpz_inits(left, right, product, quotient, NULL);
  mpz_ui_pow_ui(left, 3, 4000);
  mpz_ui_pow_ui(right, 7, 2000);
  while (keep_going()) multiply();
  while (keep_going()) divide();
  return mpz_cmp(quotient, left) != 0;
}

// Is built into small libraries, whose code, tables and symbols the fuzzers start from.

extern int outside(int number, void* memory);

int choose(int number) {
  switch (number) {
    case 0: return outside(3, 0) + 1;
    case 1: return outside(5, 0) * 3;
    case 2: return outside(7, &number);
    case 3: return 11;
    case 4: return outside(13, 0);
    case 5: return outside(17, 0) - number;
    default: __builtin_trap();
  }
}

int grow(int size) { return outside(size, __builtin_alloca(size)) + size; }

int align(int number) {
  _Alignas(64) char buffer[5000];
  return outside(number, buffer) + outside(number, __builtin_alloca(number));
}

int repeat(int count, int (*step)(int)) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += step(i);
  return step(sum);
}

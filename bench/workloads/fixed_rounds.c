// For timing one of the tests' programs: a fixed amount of work in place of a fixed time.

int keep_going(void) {
  static int rounds = 2000;
  return rounds-- > 0;
}

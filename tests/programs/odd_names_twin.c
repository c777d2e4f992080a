// The other function called namesake, for odd_names.cc.

#include "burn.h"

void reached(void);

FRAME static void namesake(void) {
  reached();
  reached();
}

FRAME void call_twin(void) { namesake(); }

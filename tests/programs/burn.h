#pragma once

// A target spends its time in `while (keep_going()) work();`, where one round of work takes well under a millisecond.

#ifdef __cplusplus
extern "C" {
#endif

// A function that is a frame of its own, under its own name. The build turns tail calls off.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

// True until the calling thread has used 0.2 s of CPU; then false once, and the count starts again.
int keep_going(void);

// One round of work, in a function that calls no other.
void spin(void);

#ifdef __cplusplus
}
#endif

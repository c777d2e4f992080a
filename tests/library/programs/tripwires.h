#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* While they are armed, the process exits with 3 if the calling thread allocates, locks or lists the libraries. The
 * calls nest. */
void arm_tripwires(void);
void disarm_tripwires(void);

#ifdef __cplusplus
}
#endif

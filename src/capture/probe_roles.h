#pragma once

/* What it means for a traced function that a thread has reached a probe. It is C, for the kernel's side too. One probe
 * may have several roles, which take effect in this order. */
enum ProbeRoles {
  role_entry = 1,
  role_continuation = 2, /* a jump to one of the function's own entries, which will not be a new call */
  role_exit = 4,
  role_tail_call = 8, /* with role_exit: the callee's time is not seen */
  role_loader = 16,   /* of no traced function: the dynamic loader has changed its list of libraries */
};

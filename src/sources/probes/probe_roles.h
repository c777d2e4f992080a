#pragma once

/* What it means for a traced function that a thread has reached a probe. It is C, for the kernel's side too. One probe
 * may have several roles, which take effect in this order. */
enum ProbeRoles {
  role_entry = 1,
  role_continuation = 2, /* a jump to one of the function's own entries, which will not be a new call */
  role_tail_call = 4,    /* the call may end in another function, so its end is looked for at its return address */
  role_exit = 8,
  role_return = 16, /* at such a return address; the hit has the sp of the call's entry */

  /* These belong to no traced function. */
  role_loader = 32,      /* the dynamic loader has changed its list of libraries */
  role_thread_exit = 64, /* pthread_exit() */
  role_vfork = 128,
  hook_roles = role_loader | role_thread_exit | role_vfork,

  role_in_goroutine = 256, /* the probe is in compiled Go code, whose calls may change their thread and their stack */
  role_hides_values =
      512, /* an entry that does not follow the calling convention, or not for the declared parameters */

  /* The instruction before a probed return address. If it runs again at the same sp, an exception or a longjmp has left
   * the earlier call, and the next return is that of another. */
  role_call_site = 1024,
};

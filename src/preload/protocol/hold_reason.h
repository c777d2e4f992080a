#pragma once

/* Why a traced thread waits for the tracer. It is C, for the kernel's side too. */
enum HoldReason {
  hold_new_process, /* after a fork or an exec */
  hold_new_thread,
  hold_loader,
  hold_leader_exit, /* the main thread is about to end, and others may go on */
  hold_vfork,       /* of the parent, so that the gate can hold the child, which may have no page fault */
  hold_new_return_site,
  hold_idle_return_site,
  hold_backlog,    /* the tracer is behind with reading events */
  hold_breakpoint, /* the tracer finds out which */
  hold_reason_count,
};

/* A held thread goes on when the tracer is found stopped or dead, or has not answered for very long. */
static const unsigned long tracer_check_ns = 10UL * 1000 * 1000;
static const unsigned long longest_hold_ns = 10UL * 1000 * 1000 * 1000;

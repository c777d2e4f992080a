/* Asks the kernel for the name of its own code. The program is attached to nothing, and runs only when it is called. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "sources/bpf/messages.h"

const volatile char format[sizeof KERNEL_NAME_FORMAT] = "";

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct KernelName);
} answer SEC(".maps");

SEC("syscall")
int name_address(const __u64* argument) {
  const __u32 key = 0;
  __u64 address = *argument;
  struct KernelName* name = bpf_map_lookup_elem(&answer, &key);
  return !name || bpf_snprintf(name->text, sizeof name->text, (const char*)format, &address, sizeof address) < 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";

/* Asks the kernel for the name of its own code. The program is attached to nothing, and runs only when it is called. */

#include "sources/bpf/messages.h"
#include "sources/bpf/task.h"

const volatile char format[sizeof KERNEL_NAME_FORMAT] = "";

DEFINE_MAP(answer, BPF_MAP_TYPE_ARRAY, __u32, struct KernelName, 1);

SEC("syscall")
int name_address(const __u64* argument) {
  const __u32 key = 0;
  __u64 address = *argument;
  struct KernelName* name = bpf_map_lookup_elem(&answer, &key);
  return !name || bpf_snprintf(name->text, sizeof name->text, (const char*)format, &address, sizeof address) < 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";

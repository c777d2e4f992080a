#include "sources/bpf/bpf_object.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/failure.h"
#include "support/kernel_version.h"
#include "support/privilege.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources {

BpfObject::BpfObject(std::span<const uint8_t> compiled, std::span<const std::byte> settings)
    : object_(nullptr, bpf_object__close) {
  libbpf_set_print(nullptr);
  object_.reset(bpf_object__open_mem(compiled.data(), compiled.size(), nullptr));
  if (!object_) refuse(errno);
  bpf_map* constants = bpf_object__find_map_by_name(object_.get(), ".rodata");
  if (const int error = bpf_map__set_initial_value(constants, settings.data(), settings.size())) refuse(-error);
}

bpf_program* BpfObject::program(const char* name) const {
  return name != nullptr ? bpf_object__find_program_by_name(object_.get(), name)
                         : bpf_object__next_program(object_.get(), nullptr);
}

void BpfObject::resize_map(const char* name, uint32_t entries) const {
  if (const int error = bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), name), entries))
    refuse(-error);
}

void BpfObject::share_map(const char* name, int descriptor) const {
  if (const int error = bpf_map__reuse_fd(bpf_object__find_map_by_name(object_.get(), name), descriptor))
    refuse(-error);
}

void BpfObject::load() const {
  if (const int error = bpf_object__load(object_.get())) refuse(-error);
}

int BpfObject::program_descriptor(const char* name) const { return bpf_program__fd(program(name)); }
int BpfObject::map_descriptor(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

void BpfObject::read_bytes(const char* map, const void* key, void* value) const {
  bpf_map_lookup_elem(map_descriptor(map), key, value);
}

void BpfObject::refuse(int error) {
  const std::string reason = error_text(error);
  if (is_kernel_older_than(5, 15)) throw Failure("the bpf engine needs Linux 5.15 or later ({})", reason);
  if (error == EMFILE || error == ENFILE || error == ENOMEM) throw Failure("the bpf engine cannot start: {}", reason);
  if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
    throw Failure("the bpf engine needs {} ({})", privilege_to_get("CAP_BPF and CAP_PERFMON"), reason);
  if (error == EPERM || error == ENOSYS) {
    throw Failure("the kernel refuses the bpf call ({}), through a seccomp filter, a security module or its build",
                  reason);
  }
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    throw Failure("the bpf engine needs a kernel with BTF, in /sys/kernel/btf/vmlinux ({})", reason);
  throw Failure("the kernel does not take the bpf engine's program ({})", reason);
}

CopierSettings copier_settings(uint64_t wakeup_watermark) {
  struct stat pid_namespace = {};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) throw Failure("cannot read /proc/self/ns/pid: {}", error_text());
  return {wakeup_watermark,
          pid_namespace.st_ino,
          pid_namespace.st_dev,
          /*period_ns=*/1,
          SYS_futex,
          HostArch::kernel_register_count * 8,
          HostArch::kernel_register_indices[HostArch::pc],
          HostArch::kernel_register_indices[HostArch::sp],
          HostArch::kernel_register_indices[HostArch::fp],
          HostArch::kernel_register_indices[HostArch::go_g_register],
          HostArch::red_zone};
}

}  // namespace unspool::sources

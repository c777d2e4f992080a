#include "preload/filter_check.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "library/system.h"
#include "preload/own_memory.h"
#include "unwind/arch/architectures.h"

namespace unspool::preload {
namespace {

// Also those that the samplers make through libc, and when they start in a new program.
constexpr uint32_t sampler_calls[] = {
    SYS_clock_gettime,
    SYS_close,
    SYS_faccessat,
    SYS_fcntl,
    SYS_fstat,
    SYS_futex,
    SYS_getgid,
    SYS_getpid,
    SYS_getsockopt,
    SYS_gettid,
    SYS_getuid,
    SYS_getxattr,
    SYS_ioctl,
    SYS_kill,
    SYS_madvise,
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_nanosleep,
    SYS_newfstatat,
    SYS_openat,
    SYS_ppoll,
    SYS_prctl,
    SYS_pread64,
    SYS_prlimit64,
    SYS_read,
    SYS_readlinkat,
    SYS_readv,
    SYS_recvmsg,
    SYS_rt_sigaction,
    SYS_rt_sigpending,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_sigtimedwait,
    SYS_rt_tgsigqueueinfo,
    SYS_sendmsg,
    SYS_shmat,
    SYS_shmctl,
    SYS_shmdt,
    SYS_sigaltstack,
    SYS_statfs,
    SYS_tgkill,
    SYS_timer_create,
    SYS_timer_delete,
    SYS_timer_settime,
    SYS_writev,
#ifdef SYS_access
    SYS_access,
    SYS_stat,
#endif
};

// Runs a filter for one call. Where it tests a word that is not known, both ways are followed.
class FilterRun {
 public:
  FilterRun(std::span<const sock_filter> program, uint32_t call, bool may_fail)
      : program_(program), call_(call), may_fail_(may_fail) {}

  bool is_allowed(size_t pc = 0, std::optional<uint32_t> word = {}, unsigned depth = 0) {
    constexpr unsigned deepest = 32;
    for (; pc < program_.size() && depth < deepest && steps_left_-- > 0; ++pc) {
      const auto [code, if_true, if_false, constant] = program_[pc];
      if (code == (BPF_RET | BPF_K)) return is_harmless(constant & SECCOMP_RET_ACTION_FULL);
      if (code == (BPF_LD | BPF_W | BPF_ABS)) {
        word = load(constant);
      } else if (code == (BPF_ALU | BPF_AND | BPF_K)) {
        if (word) *word &= constant;
      } else if (code == (BPF_JMP | BPF_JA)) {
        pc += constant;
      } else if (BPF_CLASS(code) != BPF_JMP || BPF_SRC(code) != BPF_K) {
        return false;
      } else if (word) {
        pc += holds(BPF_OP(code), *word, constant) ? if_true : if_false;
      } else {
        if (!is_allowed(pc + 1 + if_true, word, depth + 1)) return false;
        pc += if_false;
      }
    }
    return false;
  }

 private:
  bool is_harmless(uint32_t action) const {
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || (may_fail_ && action == SECCOMP_RET_ERRNO);
  }

  std::optional<uint32_t> load(uint32_t offset) const {
    if (offset == offsetof(seccomp_data, nr)) return call_;
    if (offset == offsetof(seccomp_data, arch)) return HostArch::elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    return std::nullopt;
  }

  static bool holds(unsigned test, uint32_t word, uint32_t constant) {
    switch (test) {
      case BPF_JEQ: return word == constant;
      case BPF_JGT: return word > constant;
      case BPF_JGE: return word >= constant;
      default: return (word & constant) != 0;
    }
  }

  std::span<const sock_filter> program_;
  uint32_t call_;
  bool may_fail_;
  int steps_left_ = 4 * BPF_MAXINSNS;
};

bool is_readable(std::span<const sock_filter> program) {
  constexpr size_t a_page = 4096 / sizeof(sock_filter);
  for (size_t i = 0; i < program.size() + a_page; i += a_page) {
    if (!library::is_readable(library::address_of(program.data() + std::min(i, program.size() - 1)))) return false;
  }
  return true;
}

}  // namespace

bool filter_allows_sampling(uint64_t filter) {
  sock_fprog header = {};
  if (read_own(filter, &header, sizeof header) != sizeof header || header.len == 0) return false;
  const std::span<const sock_filter> program(header.filter, header.len);
  const auto allows = [&](uint32_t call) { return FilterRun(program, call, /*may_fail=*/false).is_allowed(); };
  return is_readable(program) && std::ranges::all_of(sampler_calls, allows) &&
         FilterRun(program, SYS_process_vm_readv, /*may_fail=*/true).is_allowed();
}

}  // namespace unspool::preload

#include "capture/thread_stacks.h"

#include <algorithm>

#include "capture/stack_interner.h"
#include "capture/stopped_thread.h"
#include "process/unwinder.h"
#include "support/failure.h"

namespace unspool::capture {
namespace {

constexpr uint64_t stack_copy_size = 128 << 10;

class StackTaker {
 public:
  explicit StackTaker(pid_t pid) : pid_(pid) {
    for (const process::MappingInfo& mapping : process::read_mappings(pid)) {
      if (mapping.executable) space_.map({mapping.start, mapping.end, mapping.offset, modules_.find(pid, mapping)});
    }
    if (space_.version() != 0) return;
    throw Failure(
        "cannot read the memory map of process {}; unless it is a kernel thread or has ended, run as its owner or as "
        "root",
        pid);
  }

  profile::Profile take(const NameFrames& name_frames) {
    std::vector<pid_t> threads = process::list_threads(pid_);
    std::ranges::sort(threads);
    for (const pid_t tid : threads) {
      const std::string name = process::read_thread_name(pid_, tid);
      const std::optional<process::Unwound> unwound = unwind_thread(tid);
      if (!unwound) continue;  // it has ended
      StackInterner::Memory none;
      builder_.profile().samples.push_back({0, builder_.thread(pid_, tid, name),
                                            interner_.intern(pid_, space_, unwound->frames, {}, none),
                                            unwound->ending});
    }
    name_frames(builder_, interner_.origins());
    return std::move(builder_.profile());
  }

 private:
  // From the least disturbing way to the most: no stop, a stop for the copy, and a stop for the whole walk.
  std::optional<process::Unwound> unwind_thread(pid_t tid) {
    const std::optional<Sampled> blocked = sample_blocked_thread(pid_, tid, stack_copy_size);
    if (const std::optional<process::Unwound> unwound = unwind(blocked, tid); unwound && is_sure(*unwound))
      return unwound;

    const std::optional<Sampled> stopped = StoppedThread(tid).sample(stack_copy_size);
    std::optional<process::Unwound> unwound = unwind(stopped ? stopped : blocked, tid);
    if (!stopped || unwound->ending != Ending::stack_unreadable) return unwound;

    const StoppedThread thread(tid);
    const std::optional<Sampled> again = thread.sample(stack_copy_size);
    return again ? unwinder_.unwind_live(space_, again->user, tid) : unwound;
  }

  std::optional<process::Unwound> unwind(const std::optional<Sampled>& sample, pid_t tid) {
    return sample ? std::optional(unwinder_.unwind(space_, sample->user, tid)) : std::nullopt;
  }

  static bool is_sure(const process::Unwound& unwound) {
    return unwound.ending == Ending::complete &&
           std::ranges::count(unwound.frames, Method::frame_pointer, &process::FoundFrame::method) == 0;
  }

  pid_t pid_;
  process::ModuleStore modules_;
  process::AddressSpace space_;
  process::Unwinder unwinder_;
  profile::Builder builder_;
  StackInterner interner_{builder_};
};

}  // namespace

profile::Profile take_thread_stacks(pid_t pid, const NameFrames& name_frames) {
  return StackTaker(process::require_process(pid)).take(name_frames);
}

}  // namespace unspool::capture

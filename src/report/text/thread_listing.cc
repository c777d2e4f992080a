#include "report/thread_listing.h"

#include <fmt/core.h>

#include "profile/query/frame_names.h"
#include "profile/query/hot_lines.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/thread_groups.h"
#include "report/formats.h"
#include "support/text.h"

namespace unspool::report {
namespace {

std::string address_of(const Profile& profile, const Stack& stack) {
  const Frame& frame = profile.frames[stack.frame];
  const char* doubt =
      stack.method == Method::frame_pointer ? ", guessed" : (stack.method == Method::code ? ", derived" : "");
  const std::string offset = has_address(profile, frame) ? fmt::format("+{:#x}", frame.offset) : "";
  return printable(base_name(profile.modules[frame.module].path)) + offset + doubt;
}

void print_stack(const Profile& profile, StackId id, FrameNames& names, std::FILE* out) {
  for (size_t depth = 0; id != no_id; id = profile.stacks[id].callers) {
    const Stack& stack = profile.stacks[id];
    const std::vector<SourceLine> lines = names.lines_of(stack.frame);
    for (size_t i = lines.size(); i-- > 0;) {
      const auto& [name, function, file, line] = lines[i];
      put(out, fmt::format("  #{:<3} {}  ({}){}\n", depth++, names[name].text,
                           i > 0 ? "inlined" : address_of(profile, stack),
                           file != no_id ? "  " + file_and_line(profile.files[file], line) : ""));
    }
  }
}

void print_core_heading(const ThreadStacks& stacks, std::FILE* out) {
  put(out, fmt::format("Core of process {}: {}\n", stacks.pid, printable(stacks.command)));
  if (const std::optional<FatalSignal>& signal = stacks.signal) {
    put(out,
        fmt::format("Signal: {}{} in thread {}\n", name_of(*signal),
                    signal->address ? fmt::format(" at address {:#x}", *signal->address) : "", stacks.thread(0).tid));
  }
  put(out, "\n");
}

void print_thread(const ThreadStacks& stacks, size_t sample, std::FILE* out) {
  const auto& [state, system_call, mutex] = stacks.states[sample];
  std::string text = system_call.empty() ? state : fmt::format("{} in {}", state, system_call);
  if (mutex) text += fmt::format(", for a mutex of thread {}", mutex->owner);
  if (sample == 0 && stacks.signal) text += ", got " + name_of(*stacks.signal);
  const Thread& thread = stacks.thread(sample);
  put(out, fmt::format("Thread {} ({})  ({})\n", thread.tid, printable(thread.name), text));
}

// Its lines are not indented as frames are.
void print_deadlock(const ThreadStacks& stacks, const std::vector<size_t>& cycle, std::FILE* out) {
  put(out, "\nDeadlock:\n");
  for (const size_t sample : cycle) {
    const Thread& thread = stacks.thread(sample);
    if (const auto& mutex = stacks.states[sample].mutex) {
      put(out, fmt::format("- thread {} ({}) waits for the mutex at {:#x}, which thread {} holds\n", thread.tid,
                           printable(thread.name), mutex->address, mutex->owner));
    }
  }
}

}  // namespace

void print_thread_listing(const ThreadStacks& stacks, bool merges, std::FILE* out) {
  if (stacks.is_core) print_core_heading(stacks, out);
  FrameNames names(stacks.profile);
  for (const std::vector<size_t>& group : group_by_stack(stacks, merges)) {
    if (group[0] != 0) put(out, "\n");
    for (const size_t sample : group) print_thread(stacks, sample, out);
    const Sample& sample = stacks.profile.samples[group[0]];
    print_stack(stacks.profile, sample.stack, names, out);
    if (sample.ending != Ending::complete) put(out, fmt::format("  [incomplete: {}]\n", describe(sample.ending)));
  }
  for (const std::vector<size_t>& cycle : stacks.deadlocks) print_deadlock(stacks, cycle, out);
}

}  // namespace unspool::report

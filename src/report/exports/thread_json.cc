#include <fmt/core.h>

#include <optional>

#include "profile/query/frame_names.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/thread_groups.h"
#include "report/formats.h"
#include "report/thread_listing.h"
#include "support/json_writer.h"

namespace unspool::report {
namespace {

using MaybeText = std::optional<std::string>;

// As text, since a JSON number may not hold 64 bits.
std::string in_hex(uint64_t address) { return fmt::format("{:#x}", address); }

MaybeText unless_empty(const std::string& text) { return text.empty() ? std::nullopt : MaybeText(text); }

class ThreadJson {
 public:
  ThreadJson(const ThreadStacks& stacks, std::FILE* out) : stacks_(stacks), names_(stacks.profile), json_(out) {}

  void write(bool merges) {
    json_.value([&] {
      json_.fields("version", 1, "pid", uint64_t{stacks_.pid}, "source", stacks_.is_core ? "core" : "process",
                   "command", unless_empty(stacks_.command));
      write_signal();
      json_.array("stacks", group_by_stack(stacks_, merges), [&](const auto& group) { write_group(group); });
      json_.array("deadlocks", stacks_.deadlocks, [&](const std::vector<size_t>& cycle) {
        json_.value([&] { json_.array("threads", cycle, [&](size_t i) { return uint64_t{stacks_.thread(i).tid}; }); });
      });
      json_.array("warnings", stacks_.warnings);
    });
  }

 private:
  void write_signal() {
    json_.value("signal");
    if (!stacks_.signal) return json_.value(nullptr);
    const FatalSignal& signal = *stacks_.signal;
    json_.object("name", name_of(signal), "number", signal.number, "code", signal.code, "address",
                 signal.address ? MaybeText(in_hex(*signal.address)) : std::nullopt, "tid",
                 uint64_t{stacks_.thread(0).tid});
  }

  void write_group(const std::vector<size_t>& group) {
    const Profile& profile = stacks_.profile;
    const Sample& sample = profile.samples[group[0]];
    std::vector<Stack> path;
    for (StackId id = sample.stack; id != no_id; id = profile.stacks[id].callers) path.push_back(profile.stacks[id]);
    json_.value([&] {
      json_.array("threads", group, [&](size_t i) { write_thread(stacks_.thread(i), stacks_.states[i]); });
      json_.array("frames", path, [&](const Stack& row) { write_frames(row); });
      json_.fields("ending", describe(sample.ending));
    });
  }

  void write_thread(const Thread& thread, const ThreadState& state) {
    json_.value([&] {
      json_.fields("tid", uint64_t{thread.tid}, "name", stacks_.is_core ? std::nullopt : MaybeText(thread.name),
                   "state", state.state, "system_call", unless_empty(state.system_call));
      json_.value("mutex");
      if (!state.mutex) return json_.value(nullptr);
      json_.object("address", in_hex(state.mutex->address), "owner", uint64_t{state.mutex->owner});
    });
  }

  void write_frames(const Stack& row) {
    const Profile& profile = stacks_.profile;
    const Frame& frame = profile.frames[row.frame];
    const Module& module = profile.modules[frame.module];
    const std::vector<SourceLine> lines = names_.lines_of(row.frame);
    for (size_t i = lines.size(); i-- > 0;) {
      const SourceLine& line = lines[i];
      json_.object("function", names_[line.name].text, "inlined", i > 0, "module", module.path, "build_id",
                   unless_empty(module.build_id), "offset",
                   has_address(profile, frame) ? MaybeText(in_hex(frame.offset)) : std::nullopt, "file",
                   line.file != no_id ? MaybeText(profile.files[line.file]) : std::nullopt, "line",
                   line.line != 0 ? std::optional<uint64_t>(line.line) : std::nullopt, "found_by",
                   describe(row.method));
    }
  }

  const ThreadStacks& stacks_;
  FrameNames names_;
  JsonWriter json_;
};

}  // namespace

void print_thread_json(const ThreadStacks& stacks, bool merges, std::FILE* out) {
  ThreadJson(stacks, out).write(merges);
  put(out, "\n");
}

}  // namespace unspool::report

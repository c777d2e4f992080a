#include "collect/managed_frames.h"

#include <fmt/core.h>

#include <array>
#include <ranges>

#include "support/numbers.h"

namespace unspool::collect {
namespace {

using target::ManagedFrame;

struct LanguageNames {
  const char* name;
  const char* module;
  const char* unread;
};

const LanguageNames& names_of(target::Language language) {
  static constexpr std::array<LanguageNames, 3> names = {{
      {"Python", profile::python_path, "[unread Python]"},
      {"Java", profile::java_path, "[unread Java]"},
      {"JavaScript", profile::javascript_path, "[unread JavaScript]"},
  }};
  return names.at(static_cast<size_t>(language));
}

}  // namespace

const char* module_path_of(const ManagedFrame& frame) {
  if (frame.kind == ManagedFrame::Kind::stub) return profile::generated_code_path;
  return frame.kind == ManagedFrame::Kind::unread ? names_of(frame.language).unread : names_of(frame.language).module;
}

void name_managed_frame(profile::Builder& builder, profile::FrameId id, const ManagedFrame& frame) {
  profile::Frame& row = builder.profile().frames[id];
  if (row.function != profile::no_id) return;
  for (const target::ManagedCall& call :
       frame.calls | std::views::reverse | std::views::take(profile::deepest_inlining)) {
    const profile::FileId file = call.file.empty() ? profile::no_id : builder.file(call.file);
    const profile::FunctionId function = builder.function({row.module, call.function, "", file, call.first_line});
    if (row.function == profile::no_id) row.function = function;
    if (frame.kind == ManagedFrame::Kind::function)
      row.location = builder.location({function, file, call.line, 0, row.location});
  }
}

void RuntimeNotes::add(const target::Stack& stack, uint64_t count) {
  ++stacks_;
  const ManagedFrame* last = nullptr;
  for (const target::StackFrame& frame : stack.frames) {
    const ManagedFrame* managed = frame.managed;
    if (managed == nullptr || managed->note.empty() || std::exchange(last, managed) == managed) continue;
    Count& counted = managed->kind == ManagedFrame::Kind::unread ? unread_[{managed->language, managed->note}]
                                                                 : remarks_[managed->note];
    if (std::exchange(counted.last_stack, stacks_) != stacks_) counted.samples += count;
  }
}

// A heap profile's stacks come without counts.
std::vector<std::string> RuntimeNotes::notes(uint64_t all_samples) const {
  const auto share = [&](const Count& count) {
    return count.samples > 0 ? fmt::format("{} of the samples", percent(count.samples, all_samples)) : "some stacks";
  };
  std::vector<std::string> notes;
  for (const auto& [cause, count] : unread_) {
    const LanguageNames& names = names_of(cause.first);
    notes.push_back(
        fmt::format("In {}, {} stands for {} frames: {}.", share(count), names.unread, names.name, cause.second));
  }
  for (const auto& [remark, count] : remarks_) notes.push_back(fmt::format("In {}, {}.", share(count), remark));
  return notes;
}

}  // namespace unspool::collect

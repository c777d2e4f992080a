#include "profile/query/baseline.h"

#include <iterator>
#include <utility>

namespace unspool::profile {
namespace {

// From an id of the other profile to the same row, once it follows those of `rows`.
template <class Row>
void shift(uint32_t& id, const std::vector<Row>& rows) {
  if (id != no_id) id += static_cast<uint32_t>(rows.size());
}

template <class Row>
void append(std::vector<Row>& rows, std::vector<Row>& more) {
  rows.insert(rows.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

}  // namespace

void set_baseline(Profile& profile, Profile other) {
  for (Function& function : other.functions) {
    shift(function.module, profile.modules);
    shift(function.file, profile.files);
  }
  for (SourceLocation& location : other.locations) {
    shift(location.function, profile.functions);
    shift(location.file, profile.files);
    shift(location.inlined_at, profile.locations);
  }
  for (Frame& frame : other.frames) {
    shift(frame.module, profile.modules);
    shift(frame.function, profile.functions);
    shift(frame.location, profile.locations);
  }
  for (Stack& stack : other.stacks) {
    shift(stack.callers, profile.stacks);
    shift(stack.frame, profile.frames);
  }
  for (Sample& sample : other.samples) {
    shift(sample.thread, profile.threads);
    shift(sample.stack, profile.stacks);
    sample.first_label = sample.label_count = 0;
  }
  append(profile.modules, other.modules);
  append(profile.files, other.files);
  append(profile.functions, other.functions);
  append(profile.locations, other.locations);
  append(profile.frames, other.frames);
  append(profile.stacks, other.stacks);
  append(profile.threads, other.threads);
  profile.base = {std::move(other.run), std::move(other.samples)};
}

}  // namespace unspool::profile

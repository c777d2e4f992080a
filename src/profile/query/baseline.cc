#include "profile/query/baseline.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "profile/query/pairing.h"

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

// A key has one id, whichever side has it.
void append_labels(Profile& profile, Profile& other) {
  std::vector<LabelKey>& keys = profile.label_keys;
  for (Label label : other.labels) {
    const LabelKey& key = other.label_keys[label.key];
    const auto is_same = [&](const LabelKey& known) { return known.name == key.name && known.unit == key.unit; };
    label.key = static_cast<LabelKeyId>(std::ranges::find_if(keys, is_same) - keys.begin());
    if (label.key == keys.size()) keys.push_back(key);
    if (key.unit == Unit::text) label.value += profile.strings.size();
    profile.labels.push_back(label);
  }
  append(profile.strings, other.strings);
}

}  // namespace

const char* name_of(Comparison comparison) {
  switch (comparison) {
    case Comparison::amounts: break;
    case Comparison::shares: return "shares";
    case Comparison::rates: return "rates";
  }
  return "amounts";
}

bool are_of_one_kind(const Event& one, const Event& other) {
  const auto without_modifiers = [](std::string_view name) {
    const size_t colon = name.rfind(':');
    return name.find_first_not_of("ukhpP", colon + 1) == std::string_view::npos ? name.substr(0, colon) : name;
  };
  return one.kind == other.kind && one.unit == other.unit &&
         (one.kind != Event::Kind::other || without_modifiers(one.name) == without_modifiers(other.name));
}

void set_baseline(Profile& profile, Profile other) {
  pair_with(profile, other);
  const Comparison comparison =
      are_of_one_kind(profile.run.main_event(), other.run.main_event()) ? Comparison::amounts : Comparison::shares;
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
    shift(sample.first_label, profile.labels);
  }
  append_labels(profile, other);
  append(profile.modules, other.modules);
  append(profile.files, other.files);
  append(profile.functions, other.functions);
  append(profile.locations, other.locations);
  append(profile.frames, other.frames);
  append(profile.stacks, other.stacks);
  append(profile.threads, other.threads);
  profile.base = {std::move(other.run), std::move(other.samples), comparison};
}

}  // namespace unspool::profile

#include "fleet/totals.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "profile/schema.h"
#include "support/clock.h"
#include "support/failure.h"

namespace unspool::fleet {
namespace {

using profile::no_id;

// No fleet takes as many, and up to here doubles count exactly and no sum wraps.
constexpr double most_samples = 0x1p53;

void require(bool condition, const char* what) {
  if (!condition) throw Failure("the store is damaged: it has a malformed {}", what);
}

bool have_size(size_t size, const auto&... lists) { return ((lists.size() == size) && ...); }

struct KnownStack {
  profile::StackId id = no_id;
  Ending ending = Ending::not_recorded;
};

class StackMaker {
 public:
  StackMaker(const Rows& rows, profile::Builder& builder) : builder_(builder) {
    for (const ModuleRow& row : rows.modules) modules_[row.key] = builder.module(module_of(row));
    for (const FrameRow& row : rows.frames) add_frame(row, module(row.module), builder);
  }

  KnownStack make(const StackRow& row) {
    require(have_size(row.modules.size(), row.offsets, row.methods) && row.ending < profile::schema::ending_count,
            "stack");
    path_.resize(previous_ == nullptr ? 0 : shared_depth(*previous_, row));
    previous_ = &row;
    const auto top = [&] { return path_.empty() ? no_id : path_.back(); };
    for (size_t i = path_.size(); i < row.modules.size(); ++i) {
      require(row.methods[i] < profile::schema::methods.size(), "stack");
      const profile::FrameId frame = builder_.frame(module(row.modules[i]), row.offsets[i]);
      path_.push_back(builder_.stack(top(), frame, static_cast<Method>(row.methods[i])));
    }
    return {top(), static_cast<Ending>(row.ending)};
  }

 private:
  profile::ModuleId module(uint64_t key) {
    const auto [entry, is_new] = modules_.try_emplace(key);
    if (is_new) entry->second = builder_.module({profile::ModuleKind::anonymous, "[unknown]"});
    return entry->second;
  }

  profile::Builder& builder_;
  std::unordered_map<uint64_t, profile::ModuleId> modules_;
  const StackRow* previous_ = nullptr;
  std::vector<profile::StackId> path_;  // of previous_, at each depth
};

}  // namespace

size_t shared_depth(const StackRow& a, const StackRow& b) {
  const auto shared = [](const auto& x, const auto& y) { return std::ranges::mismatch(x, y).in1 - x.begin(); };
  return std::min({shared(a.modules, b.modules), shared(a.offsets, b.offsets), shared(a.methods, b.methods)});
}

profile::Module module_of(const ModuleRow& row) {
  require(row.kind < profile::schema::module_kinds.size() &&
              have_size(row.segment_offsets.size(), row.segment_sizes, row.segment_addresses),
          "module");
  profile::Module module = {static_cast<profile::ModuleKind>(row.kind), row.path, row.build_id};
  for (size_t i = 0; i < row.segment_offsets.size(); ++i) {
    module.segments.push_back({row.segment_offsets[i], row.segment_sizes[i], row.segment_addresses[i]});
  }
  return module;
}

ModuleRow row_of(const profile::Module& module, uint64_t key) {
  ModuleRow row = {key, static_cast<uint8_t>(module.kind), module.path, module.build_id};
  for (const auto& [offset, size, address] : module.segments) {
    row.segment_offsets.push_back(offset);
    row.segment_sizes.push_back(size);
    row.segment_addresses.push_back(address);
  }
  return row;
}

profile::FrameId add_frame(const FrameRow& row, profile::ModuleId module, profile::Builder& builder) {
  const size_t depth = row.functions.size();
  require(
      depth <= profile::deepest_inlining + 1 && have_size(depth, row.symbols, row.files, row.lines, row.discriminators,
                                                          row.declaration_files, row.declaration_lines),
      "frame");
  const profile::FrameId id = builder.frame(module, row.offset);
  profile::Frame& frame = builder.profile().frames[id] = {module, row.offset};
  const auto file = [&](const std::string& path) { return path.empty() ? no_id : builder.file(path); };
  const bool has_place = depth > 1 || (depth == 1 && !(row.files[0].empty() && row.symbols[0].empty()));
  for (size_t i = 0; i < depth; ++i) {
    const profile::FunctionId function = builder.function(
        {module, row.functions[i], row.symbols[i], file(row.declaration_files[i]), row.declaration_lines[i]});
    if (i == 0) frame.function = function;
    if (has_place)
      frame.place = builder.place({function, file(row.files[i]), row.lines[i], row.discriminators[i], frame.place});
  }
  return id;
}

FrameRow row_of(const profile::Frame& frame, const profile::Profile& profile, uint64_t module_key, Level level) {
  std::vector<profile::Place> places;
  for (profile::PlaceId id = frame.place; id != no_id; id = places.back().inlined_at)
    places.push_back(profile.places[id]);
  if (places.empty() && frame.function != no_id) places.push_back({frame.function});
  std::ranges::reverse(places);
  FrameRow row = {module_key, frame.offset, level};
  const auto path = [&](profile::FileId file) { return file == no_id ? std::string() : profile.files[file]; };
  for (const profile::Place& place : places) {
    const profile::Function& function = profile.functions[place.function];
    row.functions.push_back(function.name);
    row.symbols.push_back(function.symbol);
    row.files.push_back(path(place.file));
    row.lines.push_back(place.line);
    row.discriminators.push_back(place.discriminator);
    row.declaration_files.push_back(path(function.file));
    row.declaration_lines.push_back(function.line);
  }
  return row;
}

profile::Profile make_profile(const Totals& totals) {
  profile::Builder builder;
  StackMaker maker(totals.rows, builder);
  std::unordered_map<uint64_t, KnownStack> stacks(totals.rows.stacks.size());
  for (const StackRow& row : totals.rows.stacks) stacks[row.key] = maker.make(row);

  profile::Run& run = builder.profile().run;
  run = {.engine = engine_name,
         .start_unix_ns = totals.first * second,
         .duration_ns = (std::max(totals.last, totals.first) - totals.first) * second,
         .lost = totals.lost};
  for (const StackTotal& total : totals.counts) run.frequency_hz = std::max(run.frequency_hz, total.frequency_hz);
  bool is_scaled = false;
  double sum = 0;
  for (const auto& [executable, frequency_hz, key, count] : totals.counts) {
    require(frequency_hz > 0, "sample");
    is_scaled |= frequency_hz != run.frequency_hz;
    const double scaled = static_cast<double>(count) * (static_cast<double>(run.frequency_hz) / frequency_hz);
    sum += scaled;
    require(sum < most_samples, "sample");
    const KnownStack& stack = stacks[key];
    builder.profile().samples.push_back(
        {0, builder.thread(0, 0, executable), stack.id, stack.ending, static_cast<uint64_t>(std::llround(scaled))});
  }
  if (is_scaled)
    run.notes.push_back(fmt::format("The agents' rates differ, so counts are scaled to {} Hz.", run.frequency_hz));
  return std::move(builder.profile());
}

}  // namespace unspool::fleet

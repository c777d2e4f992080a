#include "agent/central_namer.h"

#include <algorithm>

#include "store/fleet/totals.h"
#include "support/clock.h"

namespace unspool::agent {
namespace {

using symbols::Found;

constexpr uint64_t longest_naming_pause = 3600 * second;

store::Level level_of(Found found) {
  switch (found) {
    case Found::nothing: break;
    case Found::binary: return store::by_exports;
    case Found::symbols: return store::by_symbols;
    case Found::lines: return store::final;
  }
  return store::unnamed;
}

}  // namespace

Found name_frames(const store::ModuleRow& module, std::span<store::FrameRow> frames, binary::FileFinder& finder) {
  profile::Builder builder;
  const profile::ModuleId id = builder.module(store::module_of(module));
  std::vector<profile::FrameId> ids;
  ids.reserve(frames.size());
  for (const store::FrameRow& row : frames) ids.push_back(store::add_frame(row, id, builder));
  profile::Profile profile = std::move(builder.profile());
  const Found found = symbols::symbolize(profile, {}, finder)[id];
  for (size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].level < level_of(found))
      frames[i] = store::row_of(profile.frames[ids[i]], profile, module.key, level_of(found));
  }
  return found;
}

void CentralNamer::run_round(binary::FileFinder& finder, const OnAttempt& on_attempt) {
  for (const auto& [module, has_unnamed_frames] : store_.unfinished_modules()) {
    Attempt& attempt = attempts_[module.key];
    const bool is_due = now_ns() >= attempt.retry_at_ns;
    if (!is_due && (!has_unnamed_frames || attempt.found == Found::nothing)) continue;

    std::vector<store::FrameRow> frames = store_.frames_below(module.key, is_due ? store::final : store::by_exports);
    std::vector<uint8_t> levels(frames.size());
    std::ranges::transform(frames, levels.begin(), &store::FrameRow::level);
    attempt.found = name_frames(module, frames, finder);
    std::vector<store::FrameRow> better;
    for (size_t i = 0; i < frames.size(); ++i) {
      if (frames[i].level > levels[i]) better.push_back(std::move(frames[i]));
    }
    if (!better.empty()) store_.add_names(better);
    on_attempt(store::module_of(module), attempt.found);

    if (attempt.found == Found::lines) {
      attempts_.erase(module.key);
    } else if (finder.is_unanswered(module.build_id)) {
      attempt.retry_at_ns = 0;
    } else if (is_due) {
      attempt.pause_ns = std::max(first_retry_ns_, std::min(2 * attempt.pause_ns, longest_naming_pause));
      attempt.retry_at_ns = now_ns() + attempt.pause_ns;
    }
  }
}

}  // namespace unspool::agent

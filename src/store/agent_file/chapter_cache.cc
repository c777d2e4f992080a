#include "store/agent_file/chapter_cache.h"

#include <span>
#include <utility>

#include "store/codes.h"
#include "store/fleet/row_binary.h"
#include "store/fleet/totals.h"

namespace unspool::store {

bool ChapterCache::load(LocalStore& store, const LocalStore::Window& window) {
  constexpr size_t units_of_a_stack = 16;
  const bool starts_again = std::exchange(chapter_, window.chapter) != window.chapter || is_full();
  if (starts_again) {
    tables_ = {};
    gathered_units_ = 0;
  }
  add(window.rows);
  if (!tables_.lacks_rows) return starts_again;

  const Rows rows = store.gather(window, most_units_ / units_of_a_stack + 1);
  ++rereadings_;
  tables_ = {};
  add(rows);
  tables_.lacks_rows = false;  // the store lacks them too
  gathered_units_ = units_;
  return true;
}

profile::Sample ChapterCache::sample_of(uint64_t key) const {
  const auto found = tables_.stacks.find(key);
  const Entry entry = found != tables_.stacks.end() ? found->second : Entry();
  return {.stack = entry.stack, .ending = entry.ending};
}

void ChapterCache::add(const Rows& rows) {
  profile::Builder& builder = tables_.builder;
  for (const ModuleRow& row : rows.modules) {
    if (!tables_.modules.contains(row.key)) tables_.modules[row.key] = builder.module(module_of(row));
  }
  for (const FrameRow& row : rows.frames) {
    const size_t known = builder.profile().frames.size();
    if (builder.frame(module(row.module), row.offset) == known) add_frame(row, module(row.module), builder);
  }
  for (const StackRow& row : rows.stacks) add(row);
  for (const std::vector<SampleRow>* list : {&rows.samples, &rows.waits}) {
    for (const SampleRow& row : *list) {
      for (const uint64_t key : row.stacks) tables_.lacks_rows |= !tables_.stacks.contains(key);
    }
  }
  count_units();
}

void ChapterCache::add(const StackRow& row) {
  if (tables_.stacks.contains(row.key)) return;
  require_well_formed(row.ending < ending_count && have_size(row.modules.size(), row.offsets, row.methods), "stack");
  profile::Builder& builder = tables_.builder;
  const size_t known = builder.profile().frames.size();
  profile::StackId stack = profile::no_id;
  for (size_t i = 0; i < row.modules.size(); ++i) {
    require_well_formed(row.methods[i] < method_codes.size(), "stack");
    stack = builder.stack(
        {stack, builder.frame(module(row.modules[i]), row.offsets[i]), method_codes[row.methods[i]].method});
  }
  tables_.lacks_rows |= builder.profile().frames.size() > known;
  tables_.stacks[row.key] = {stack, static_cast<Ending>(row.ending)};
}

profile::ModuleId ChapterCache::module(uint64_t key) {
  const auto [entry, is_new] = tables_.modules.try_emplace(key);
  if (is_new) entry->second = tables_.builder.module({profile::ModuleKind::anonymous, "[unknown]"});
  tables_.lacks_rows |= is_new;
  return entry->second;
}

void ChapterCache::count_units() {
  const profile::Profile& profile = tables_.builder.profile();
  for (const profile::Function& function : std::span(profile.functions).subspan(tables_.counted_functions))
    tables_.name_bytes += function.name.size() + function.symbol.size();
  tables_.counted_functions = profile.functions.size();
  units_ = profile.stacks.size() + profile.locations.size() + 2 * (tables_.stacks.size() + profile.frames.size()) +
           4 * (profile.functions.size() + profile.modules.size()) + tables_.name_bytes / 32;
}

}  // namespace unspool::store

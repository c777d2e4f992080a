#include "report/exports/firefox_tables.h"

#include "profile/query/waits.h"

namespace unspool::report {
namespace {

using profile::no_id;

FirefoxTables::Category category_of(const profile::Module& module) {
  if (profile::is_off_cpu(module)) return FirefoxTables::off_cpu;
  if (module.kind == profile::ModuleKind::file) return FirefoxTables::user;
  if (module.kind == profile::ModuleKind::kernel) return FirefoxTables::kernel;
  return module.path == "[jit]" ? FirefoxTables::generated : FirefoxTables::other;
}

}  // namespace

FirefoxTables::FirefoxTables(const profile::Profile& profile, profile::FrameNames& names)
    : profile_(profile), names_(names), first_frames_(2 * profile.frames.size(), no_id) {}

uint32_t FirefoxTables::stack_of(const profile::Sample& sample) {
  Tree& tree = tree_of(sample.ending);
  profile::StackId known = sample.stack;
  for (; known != no_id && tree.rows[known] == no_id; known = profile_.stacks[known].callers) fresh_.push_back(known);
  uint32_t row = known == no_id ? tree.root : tree.rows[known];
  for (; !fresh_.empty(); fresh_.pop_back()) {
    uint32_t frame = first_frame(profile_.stacks[fresh_.back()]);
    do {
      row = add_stack(row, frame++);
    } while (frame < frames_.size() && frames_[frame].inline_depth > 0);
    tree.rows[fresh_.back()] = row;
  }
  return row;
}

FirefoxTables::Tree& FirefoxTables::tree_of(Ending ending) {
  const auto [entry, is_new] = trees_.try_emplace(ending);
  Tree& tree = entry->second;
  if (is_new) tree.rows.assign(profile_.stacks.size(), no_id);
  if (is_new && ending != Ending::complete) {
    tree.root = add_stack(no_id, static_cast<uint32_t>(frames_.size()));
    frames_.push_back({{names_.of_ending(ending)}, incomplete});
  }
  return tree;
}

uint32_t FirefoxTables::add_stack(uint32_t prefix, uint32_t frame) {
  stacks_.push_back({prefix, frame});
  return static_cast<uint32_t>(stacks_.size() - 1);
}

uint32_t FirefoxTables::first_frame(const profile::Stack& stack) {
  const bool is_guessed = stack.method == Method::frame_pointer;
  uint32_t& first = first_frames_[2 * size_t{stack.frame} + (is_guessed ? 1 : 0)];
  if (first != no_id) return first;
  first = static_cast<uint32_t>(frames_.size());
  const Category category = is_guessed ? guessed : category_of(profile_.modules[profile_.frames[stack.frame].module]);
  const std::vector<SourceLine> lines = source_lines(profile_, stack.frame, names_);
  for (uint32_t depth = 0; depth < lines.size(); ++depth) {
    frames_.push_back({lines[depth], category, depth, lines[0].name});
  }
  return first;
}

}  // namespace unspool::report

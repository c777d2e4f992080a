#include "report/annotate/annotation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "profile/query/hot_lines.h"
#include "profile/query/runtime_frames.h"
#include "report/annotate/callees.h"
#include "report/annotate/folding.h"
#include "report/annotate/layout.h"
#include "report/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using Kind = AnnotatedRow::Kind;
using Part = FrameUse::Part;

std::vector<Tally> tally_frames(const Profile& profile) {
  return tally(profile, profile.samples, profile.frames.size(),
               [&](StackId stack) { return std::span(&profile.stacks[stack].frame, 1); });
}

// By module, the first that is the same build.
std::vector<ModuleId> find_first_of_builds(const Profile& profile) {
  std::map<std::string_view, ModuleId> by_build_id;
  std::vector<ModuleId> firsts;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    const std::string& build_id = profile.modules[id].build_id;
    firsts.push_back(build_id.empty() ? id : by_build_id.try_emplace(build_id, id).first->second);
  }
  return firsts;
}

// One for each build that a function has samples in. Lines and addresses mean something only within a build.
std::vector<Draft> start_drafts(const Profile& profile, FrameNames& names, std::span<const NameId> functions,
                                const std::vector<Tally>& by_frame) {
  std::map<NameId, size_t> ranks;
  for (const NameId function : functions) ranks.emplace(function, ranks.size());
  const std::vector<ModuleId> builds = find_first_of_builds(profile);
  std::map<std::pair<size_t, ModuleId>, std::vector<FrameId>> frames;
  for (FrameId frame = 0; frame < by_frame.size(); ++frame) {
    if (by_frame[frame].total == 0) continue;
    for (const NameId name : names.of_frame(frame)) {
      const auto rank = ranks.find(name);
      if (rank == ranks.end()) continue;
      std::vector<FrameId>& own = frames[{rank->second, builds[profile.frames[frame].module]}];
      if (own.empty() || own.back() != frame) own.push_back(frame);
    }
  }
  std::vector<Draft> drafts;
  drafts.reserve(frames.size());
  for (auto& [key, own] : frames) {
    std::ranges::sort(own, std::greater(), [&](FrameId frame) { return by_frame[frame].total; });
    drafts.push_back({functions[key.first], profile.frames[own.front()].module, std::move(own)});
  }
  return drafts;
}

Listing list_module(const Profile& profile, std::span<Draft* const> drafts, const AnnotationOptions& options) {
  const ModuleId id = drafts.front()->module;
  const Module& module = profile.modules[id];
  if (module.kind == ModuleKind::kernel)
    return {.notes = {"A recording does not hold the kernel's code, so only the sampled addresses are shown."}};
  if (module.kind != ModuleKind::file && !is_managed(module))
    return {.notes = {
                "This code is in no file, and a recording does not hold it, so only the sampled addresses are shown."}};
  if (!options.list_code) return {};
  std::vector<uint64_t> offsets;
  for (const Draft* draft : drafts) {
    for (const FrameId frame : draft->frames) offsets.push_back(profile.frames[frame].offset);
  }
  return options.list_code(profile, id, offsets, options.limits);
}

// The samples and stacks with the drafts' frames alone, which are far fewer.
Profile keep_frames_of(const Profile& profile, std::span<const Draft> drafts) {
  std::vector<bool> is_kept(profile.frames.size());
  for (const Draft& draft : drafts) {
    for (const FrameId frame : draft.frames) is_kept[frame] = true;
  }
  Profile part;
  std::vector<StackId> kept;  // by stack
  kept.reserve(profile.stacks.size());
  for (const Stack& stack : profile.stacks) {
    kept.push_back(stack.callers != no_id ? kept[stack.callers] : no_id);
    if (!is_kept[stack.frame]) continue;
    part.stacks.push_back({kept.back(), stack.frame});
    kept.back() = static_cast<StackId>(part.stacks.size() - 1);
  }
  part.samples.resize(part.stacks.size(), {.weight = 0});
  for (StackId id = 0; id < part.stacks.size(); ++id) part.samples[id].stack = id;
  for (const Sample& sample : profile.samples) {
    if (sample.stack != no_id && kept[sample.stack] != no_id) part.samples[kept[sample.stack]].weight += sample.weight;
  }
  return part;
}

// One pass over the stacks, in which recursion counts once for each row.
void weigh(const Profile& profile, std::span<Draft> drafts, const std::vector<Tally>& by_frame) {
  std::vector<DraftRow*> rows;
  for (Draft& draft : drafts) {
    rows.push_back(&draft.whole);
    for (std::vector<DraftSection>* sections : {&draft.files, &draft.copies}) {
      for (DraftSection& section : *sections) {
        rows.push_back(&section.whole);
        for (DraftRow& row : section.rows) rows.push_back(&row);
      }
    }
  }
  std::vector<std::vector<uint32_t>> rows_by_frame(by_frame.size());
  for (uint32_t id = 0; id < rows.size(); ++id) {
    for (const auto& [frame, part] : rows[id]->uses) {
      if (part != Part::innermost) rows_by_frame[frame].push_back(id);
    }
  }
  const std::vector<Tally> tallies = tally(profile, profile.samples, rows.size(), [&](StackId stack) {
    return std::span(rows_by_frame[profile.stacks[stack].frame]);
  });
  for (size_t id = 0; id < rows.size(); ++id) {
    DraftRow& row = *rows[id];
    row.tally = {0, tallies[id].total};
    row.own_weight = 0;
    for (const auto& [frame, part] : row.uses) {
      const uint64_t self = by_frame[frame].self;
      if (part == Part::all || part == Part::innermost) row.tally.self += self;
      if (part != Part::others) row.own_weight += self;
      if (part == Part::innermost) row.tally.total += self;
      if (part == Part::others) row.tally.total -= self;
    }
  }
}

std::string without_indent(const std::string& line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

// As in "list.h:12 (push)", where that function is inlined.
std::string label_of(const std::vector<Place>& places) {
  constexpr size_t name_columns = 40;
  if (places.empty() || places.back().file.empty()) return "no line";
  const Place& place = places.back();
  const std::string line = file_and_line(base_name(place.file), place.line);
  return places.size() == 1 ? line
                            : fmt::format("{} ({})", line, shorten_name(printable(place.function), name_columns));
}

AnnotatedSection finish_file(DraftSection& file, Sources& sources) {
  AnnotatedSection section = {"Line", std::move(file.title)};
  for (DraftRow& row : file.rows) {
    if (row.kind != Kind::fold) row.code = sources.line(row.places.back());
    if (row.kind == Kind::inlined) {
      row.label = std::string(2 * (row.places.size() - 1), ' ') + label_of(row.places);
      row.code = without_indent(row.code);
    }
    section.rows.push_back(std::move(static_cast<AnnotatedRow&>(row)));
  }
  return section;
}

AnnotatedSection finish_copy(DraftSection& copy, Sources& sources) {
  AnnotatedSection section = {"Address", std::move(copy.title)};
  const bool has_lines = std::ranges::any_of(copy.rows, [](const DraftRow& row) { return !row.places.empty(); });
  const std::vector<Place>* current = nullptr;
  for (DraftRow& row : copy.rows) {
    const std::vector<Place>& places = row.places;
    if (has_lines && row.kind != Kind::fold && (current == nullptr || *current != places)) {
      std::string label = label_of(places);
      if (places.size() > 1) label.insert(label.size() - 1, fmt::format(", from line {}", places.front().line));
      section.rows.push_back(
          {Kind::location, "", label, places.empty() ? "" : without_indent(sources.line(places.back()))});
    }
    if (row.kind != Kind::fold) current = &places;
    section.rows.push_back(std::move(static_cast<AnnotatedRow&>(row)));
  }
  return section;
}

struct ReadModule {
  ReadModule(const Profile& profile, std::span<Draft* const> drafts, const AnnotationOptions& options)
      : listing(list_module(profile, drafts, options)),
        sources(profile, drafts.front()->module, listing, options.reads_source) {}

  Listing listing;
  Sources sources;
};

Annotation finish(Draft& draft, ReadModule& module, bool can_have_lines) {
  Annotation annotation = {draft.function, draft.module, draft.whole.tally};
  if (draft.files.empty() && draft.copies.empty()) {
    annotation.notes.emplace_back(
        "Nothing can be shown: its runtime names no source file, and a recording holds no code.");
    return annotation;
  }
  for (DraftSection& file : draft.files) annotation.sections.push_back(finish_file(file, module.sources));
  for (DraftSection& copy : draft.copies) annotation.sections.push_back(finish_copy(copy, module.sources));
  for (const std::string& note : module.listing.notes) annotation.notes.push_back(printable(note));
  if (draft.has_bare_addresses && (!module.listing.code.empty() || module.listing.notes.empty())) {
    annotation.notes.emplace_back(
        "Only addresses are shown where no symbol or unwind table tells where the code starts, or where there is too "
        "much of it.");
  }
  if (draft.files.empty() && can_have_lines)
    annotation.notes.emplace_back("It has no lines: build it with -g, or install its debug files.");
  std::ranges::move(module.sources.take_notes(), std::back_inserter(annotation.notes));
  return annotation;
}

}  // namespace

std::vector<Annotation> annotate(const Profile& profile, FrameNames& names, std::span<const NameId> functions,
                                 const AnnotationOptions& options) {
  const std::vector<Tally> by_frame = tally_frames(profile);
  std::vector<Draft> drafts = start_drafts(profile, names, functions, by_frame);
  std::map<ModuleId, std::vector<Draft*>> by_module;
  for (Draft& draft : drafts) by_module[draft.module].push_back(&draft);
  std::map<ModuleId, ReadModule> modules;
  for (Draft& draft : drafts) {
    if (!modules.contains(draft.module) && !modules.empty() && now_ns() > options.deadline_ns) continue;
    ReadModule& module = modules.try_emplace(draft.module, profile, by_module[draft.module], options).first->second;
    lay_out(draft, profile, names, module.listing, module.sources);
    module.sources.take_notes();
  }
  std::erase_if(drafts, [](const Draft& draft) { return draft.whole.uses.empty(); });

  const Profile part = keep_frames_of(profile, drafts);
  weigh(part, drafts, by_frame);
  for (Draft& draft : drafts) {
    for (std::vector<DraftSection>* sections : {&draft.files, &draft.copies})
      std::ranges::sort(*sections, std::greater(), [](const DraftSection& one) { return one.whole.tally.total; });
    if (options.folds) fold_cold_rows(draft, options.most_hot_rows);
  }
  if (options.folds) weigh(part, drafts, by_frame);
  name_callees(drafts, profile, names);

  std::vector<Annotation> annotations;
  annotations.reserve(drafts.size());
  for (Draft& draft : drafts)
    annotations.push_back(
        finish(draft, modules.at(draft.module), !profile.modules[draft.module].path.starts_with('[')));
  return annotations;
}

}  // namespace unspool::report

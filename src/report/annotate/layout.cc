#include "report/annotate/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "profile/query/runtime_frames.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using Kind = AnnotatedRow::Kind;
using Part = FrameUse::Part;
using Places = std::vector<Place>;

// The function that was really called comes first.
Places places_of(const Profile& names, LocationId id) {
  Places places;
  for (; id != no_id; id = names.locations[id].inlined_at) {
    const SourceLocation& at = names.locations[id];
    places.push_back(
        {at.file != no_id ? names.files[at.file] : std::string_view(), at.line, names.functions[at.function].name});
  }
  std::ranges::reverse(places);
  return places;
}

const ListedCode* code_at(const Listing& listing, uint64_t offset) {
  for (auto code = std::ranges::upper_bound(listing.code, offset, {}, &Segment::offset);
       code != listing.code.begin();) {
    if (--code; offset - code->offset < code->size) return &*code;
  }
  return nullptr;
}

class Layout {
 public:
  Layout(Draft& draft, const Profile& profile, const Listing& listing)
      : draft_(draft), profile_(profile), listing_(listing) {}

  void add_frame(FrameId id, FrameNames& names) {
    const Frame& frame = profile_.frames[id];
    const std::vector<SourceLine> lines = names.lines_of(id);
    const auto own = std::ranges::find(lines, draft_.function, &SourceLine::name);
    Places places = places_of(profile_, frame.location);
    if (!places.empty()) places.erase(places.begin(), places.begin() + (own - lines.begin()));
    if (own->function != no_id) add_declaration(profile_.functions[own->function]);
    draft_.whole.uses.push_back({id, lines.back().name == draft_.function ? Part::all : Part::all_as_total});
    const bool is_kernels = profile_.modules[frame.module].kind == ModuleKind::kernel;
    if (!has_address(profile_, frame) && !is_kernels) return count_lines(id, std::move(places));
    sampled_[code_at(listing_, frame.offset)].push_back({id, own != lines.begin(), std::move(places)});
  }

  void add_copies() {
    draft_.has_bare_addresses = sampled_.contains(nullptr);
    for (const auto& [code, frames] : sampled_) {
      DraftSection& copy =
          draft_.copies.emplace_back(code != nullptr ? list_instructions(*code, frames) : list_addresses(frames));
      for (const SampledFrame& frame : frames) copy.whole.uses.push_back({frame.id});
    }
  }

  void add_files(Sources& sources) {
    for (auto line = lines_.begin(); line != lines_.end();) {
      const std::string_view path = line->first.front().file;
      const SourceText& text = sources.file(path);
      DraftSection& file = draft_.files.emplace_back(DraftSection{printable(text.path)});
      const auto declared = first_lines_.find(path);
      uint64_t next = declared != first_lines_.end() ? declared->second : UINT64_MAX;
      for (; line != lines_.end() && line->first.front().file == path; ++line) {
        const Places& places = line->first;
        for (; next < places.front().line && next <= text.lines.size(); ++next)
          file.rows.push_back(line_row({{path, static_cast<uint32_t>(next)}}, {}));
        if (places.front().line != 0) next = uint64_t{places.front().line} + 1;
        if (places.size() == 1) file.whole.uses.insert(file.whole.uses.end(), line->second.begin(), line->second.end());
        if (!line->second.empty() || (!text.lines.empty() && places.front().line != 0))
          file.rows.push_back(line_row(places, line->second));
      }
      if (file.whole.uses.empty()) draft_.files.pop_back();
    }
  }

 private:
  struct SampledFrame {
    FrameId id = 0;
    bool is_inlined = false;  // the annotated function is
    Places places;            // as the recording has them
  };

  void add_declaration(const Function& function) {
    own_names_.insert(function.name);
    if (function.file == no_id || function.line == 0) return;
    uint32_t& first = first_lines_.try_emplace(profile_.files[function.file], function.line).first->second;
    first = std::min(first, function.line);
  }

  static DraftRow line_row(const Places& places, const std::vector<FrameUse>& uses) {
    if (places.size() > 1) return {{Kind::inlined}, uses, places};
    return {{Kind::source, places[0].line != 0 ? std::to_string(places[0].line) : "?"}, uses, places};
  }

  // The frame counts for its line, and for each line that this is inlined in.
  void count_lines(FrameId frame, Places places) {
    if (places.empty() || places.front().file.empty()) return;
    places.front().function = {};
    for (Part part = Part::all; !places.empty(); places.pop_back())
      lines_[places].push_back({frame, std::exchange(part, Part::all_as_total)});
  }

  // Empty for an instruction of the function around an inlined copy.
  Places own_places(const ListedInstruction& instruction, bool is_inlined) const {
    Places places = places_of(listing_.names, instruction.location);
    const auto is_own = [&](const Place& place) { return own_names_.contains(place.function); };
    if (is_inlined) places.erase(places.begin(), std::ranges::find_if(places, is_own));
    return places;
  }

  DraftSection list_instructions(const ListedCode& code, const std::vector<SampledFrame>& frames) {
    const bool is_inlined = std::ranges::all_of(frames, &SampledFrame::is_inlined);
    std::vector<DraftRow> rows;
    rows.reserve(code.instructions.size());
    for (const ListedInstruction& instruction : code.instructions) {
      Places places = own_places(instruction, is_inlined);
      if (!places.empty() && !places[0].file.empty()) lines_[{{places[0].file, places[0].line}}];
      rows.push_back({{Kind::instruction, fmt::format("{:x}", code.address + (instruction.offset - code.offset))},
                      {},
                      std::move(places)});
    }
    for (const SampledFrame& frame : frames) {
      const uint64_t offset = profile_.frames[frame.id].offset;
      const auto holder = std::ranges::upper_bound(code.instructions, offset, {}, &ListedInstruction::offset) - 1;
      const auto row = rows.begin() + (holder - code.instructions.begin());
      if (row->places.empty()) row->places = frame.places;
      count_lines(frame.id, row->places);
      // During a system call, the program counter is already at the next instruction.
      const bool follows_system_call = holder->offset == offset && row != rows.begin() && holder[-1].is_system_call;
      row->uses.push_back({frame.id, follows_system_call ? Part::innermost : Part::all});
      if (follows_system_call) row[-1].uses.push_back({frame.id, Part::others});
    }

    DraftSection section = {(is_inlined ? "Inlined in " : "") + printable(code.name)};
    size_t others = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (is_inlined && rows[i].places.empty() && rows[i].uses.empty()) {
        ++others;
        continue;
      }
      if (others > 0 && !section.rows.empty())
        section.rows.push_back({{Kind::fold, "", count_of(others, "instruction") + " of its caller"}});
      others = 0;
      rows[i].code = printable(code.instructions[i].text);
      rows[i].is_indirect_call = code.instructions[i].is_indirect_call;
      section.rows.push_back(std::move(rows[i]));
    }
    return section;
  }

  DraftSection list_addresses(std::vector<SampledFrame> frames) {
    const auto offset_of = [&](const SampledFrame& frame) { return profile_.frames[frame.id].offset; };
    std::ranges::sort(frames, {}, offset_of);
    const Module& module = profile_.modules[draft_.module];
    const bool has_addresses = module.kind != ModuleKind::file || !module.segments.empty();
    DraftSection section = {
        fmt::format("Sampled {} (of a call, its last byte)", has_addresses ? "addresses" : "file offsets")};
    for (const SampledFrame& frame : frames) {
      std::string position = fmt::format("{:x}", address_of(module, offset_of(frame)).value_or(offset_of(frame)));
      // The place within a page does not tell where the kernel is loaded.
      if (module.kind == ModuleKind::kernel) position = fmt::format("...{:03x}", offset_of(frame) & 0xfff);
      if (section.rows.empty() || section.rows.back().position != position)
        section.rows.push_back({{Kind::instruction, std::move(position)}, {}, frame.places});
      section.rows.back().uses.push_back({frame.id});
      count_lines(frame.id, frame.places);
    }
    return section;
  }

  Draft& draft_;
  const Profile& profile_;
  const Listing& listing_;
  std::set<std::string_view> own_names_;
  std::map<std::string_view, uint32_t> first_lines_;                // by file
  std::map<const ListedCode*, std::vector<SampledFrame>> sampled_;  // null for the frames in no listed code
  std::map<Places, std::vector<FrameUse>> lines_;  // a line comes just before those that are inlined in it
};

}  // namespace

void lay_out(Draft& draft, const Profile& profile, FrameNames& names, const Listing& listing, Sources& sources) {
  Layout layout(draft, profile, listing);
  for (const FrameId frame : draft.frames) layout.add_frame(frame, names);
  layout.add_copies();
  layout.add_files(sources);
}

}  // namespace unspool::report

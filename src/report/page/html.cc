// Fills the page's slot with the profile. ProfileData in web/paths.js describes what is written here.

#include <algorithm>
#include <span>
#include <utility>

#include "profile/query/call_tree.h"
#include "profile/query/declarations.h"
#include "profile/query/scale.h"
#include "report/formats.h"
#include "report/page/page.h"
#include "report/page/page_annotations.h"
#include "report/page/page_timeline.h"
#include "support/json_writer.h"

namespace unspool::report {
namespace {

// A node's key is its name and these marks. Frames with different marks stay apart, so that their shares are exact in
// any selection.
enum Mark : uint8_t { inlined = 1, derived = 2, guessed = 4 };
constexpr unsigned mark_bits = 3;

// A JSON string of numbers, each in base 26 from the lowest digit. The last digit is a small letter, and the others
// are capitals.
class PackedNumbers {
 public:
  void add(uint64_t number) {
    for (; number >= 26; number /= 26) text_ += static_cast<char>('A' + number % 26);
    text_ += static_cast<char>('a' + number);
  }

  RawJson finish() { return {text_ += '"'}; }

 private:
  std::string text_ = "\"";
};

int64_t id_or_minus_one(uint32_t id) { return id == no_id ? -1 : int64_t{id}; }

const char* kind_of(const FrameName& name) {
  if (name.role == FrameName::Role::thread) return "thread";
  if (name.role == FrameName::Role::incomplete) return "incomplete";
  if (name.kind == FrameKind::wait) return "waiting";
  if (name.kind == FrameKind::kernel) return "kernel";
  return name.kind == FrameKind::native ? "native" : "generated";
}

class PageWriter {
 public:
  PageWriter(const Profile& profile, std::FILE* out) : profile_(profile), names_(profile), json_(out) {
    CallTree tree(profile, {[&](ThreadId id) { return names_.of_thread(id) << mark_bits; },
                            [&](Ending ending) { return names_.of_ending(ending) << mark_bits; },
                            [&](const Stack& stack) { return keys_of(stack); }});
    ends_ = tree.add(profile.samples);
    if (profile.base) base_ends_ = tree.add(profile.base->samples);
    nodes_ = std::move(tree).take_nodes();
  }

  void write(const Options& options) {
    json_.value([&] {
      write_names();
      write_nodes();
      if (profile_.base) write_base(*profile_.base);
      write_timeline();
      write_annotations(json_, profile_, names_, name_numbers_, options);
      json_.fields("overview", RawJson{json_overview(profile_)});
    });
  }

 private:
  std::span<const uint32_t> keys_of(const Stack& stack) {
    uint32_t marks = stack.method == Method::code ? derived : (stack.method == Method::frame_pointer ? guessed : 0);
    keys_.clear();
    for (const NameId name : names_.of_frame(stack.frame)) {
      keys_.push_back(name << mark_bits | std::exchange(marks, marks | inlined));
    }
    return keys_;
  }

  // The page numbers names in their order.
  void write_names() {
    json_.array("modules", profile_.modules, &Module::path);
    json_.array("files", profile_.files);
    const std::vector<Declaration> sources = find_declarations(profile_, names_);
    name_numbers_.resize(names_.all().size());
    uint32_t number = 0;
    json_.array("labels", names_.by_name(), [&](NameId id) {
      name_numbers_[id] = number++;
      json_.tuple(names_[id].text, kind_of(names_[id]), id_or_minus_one(names_[id].module),
                  id_or_minus_one(sources[id].file), sources[id].line);
    });
  }

  void write_nodes() {
    PackedNumbers packed;
    for (size_t id = 1; id < nodes_.size(); ++id) {
      packed.add(name_numbers_[nodes_[id].key >> mark_bits]);
      packed.add((id - nodes_[id].parent) << mark_bits | nodes_[id].key % (1U << mark_bits));
    }
    json_.fields("node_count", nodes_.size(), "nodes", packed.finish());
  }

  void write_scale(std::string_view name, const Scale& scale) {
    json_.fields(name, scale.unit == Unit::nanoseconds ? std::nullopt : std::optional(scale.noun));
  }

  void write_base(const Baseline& base) {
    const Scale scale = Scale::of_base(profile_);
    std::vector<uint64_t> weights(nodes_.size());
    for (size_t id = 0; id < base.samples.size(); ++id) weights[base_ends_[id]] += base.samples[id].weight;
    PackedNumbers packed;
    for (const uint64_t weight : weights) packed.add(scale.number(weight));
    json_.fields("base", packed.finish());
    write_scale("base_noun", scale);
  }

  void write_timeline() {
    const Scale scale = Scale::of(profile_);
    const PageTimeline timeline = build_timeline(profile_, ends_, scale);
    write_scale("noun", scale);
    const bool is_time = profile_.run.main_event().unit == Unit::nanoseconds;
    json_.fields("busy", is_time ? timeline.bin_ns / scale.step : 0);
    json_.array("lanes", timeline.lanes, [&](const PageTimeline::Lane& lane) {
      const Thread& thread = profile_.threads[lane.first];
      json_.object("label", id_or_minus_one(lane.one_name ? name_numbers_[names_.of_thread(lane.first)] : no_id),
                   "threads", lane.threads, "pid", thread.pid, "tid", thread.tid);
    });
    json_.fields("bin_ns", timeline.bin_ns, "bins", timeline.bins, "has_durations", timeline.has_durations);
    json_.fields("cell_count", timeline.cells.size(), "cells", pack_cells(timeline).finish());
  }

  static PackedNumbers pack_cells(const PageTimeline& timeline) {
    PackedNumbers packed;
    auto next = timeline.cells.begin();
    for (size_t slot = 0; slot < timeline.lanes.size() * timeline.bins; ++slot) {
      const auto end = std::find_if(next, timeline.cells.end(), [&](const PageTimeline::Cell& cell) {
        return size_t{cell.lane} * timeline.bins + cell.bin != slot;
      });
      packed.add(static_cast<uint64_t>(end - next));
      for (uint32_t previous = 0; next != end; previous = next++->node) {
        packed.add(uint64_t{next->node - previous} << 1 | (next->amount == 1 ? 0 : 1));
        if (next->amount != 1) packed.add(next->amount);
        if (timeline.has_durations) packed.add(next->duration_ns);
      }
    }
    return packed;
  }

  const Profile& profile_;
  FrameNames names_;
  JsonWriter json_;
  std::vector<uint32_t> keys_;  // of the last frame
  std::vector<CallTree::Node> nodes_;
  std::vector<uint32_t> ends_;  // by sample: the node at which its path ends
  std::vector<uint32_t> base_ends_;
  std::vector<uint32_t> name_numbers_;
};

}  // namespace

void print_html(std::span<const Profile> views, std::FILE* out, const Options& options) {
  PageWriter writer(views.front(), out);
  put(out, page_before_profile);
  writer.write(options);
  put(out, page_after_profile);
}

}  // namespace unspool::report

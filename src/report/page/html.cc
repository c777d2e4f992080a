// Fills the page's slot with a profile for each event. ProfileData in web/paths.js describes what is written here.

#include <algorithm>
#include <future>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "profile/query/baseline.h"
#include "profile/query/call_tree.h"
#include "profile/query/declarations.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/scale.h"
#include "profile/query/shares.h"
#include "report/formats.h"
#include "report/page/packed_numbers.h"
#include "report/page/page.h"
#include "report/page/page_annotations.h"
#include "report/page/page_calls.h"
#include "report/page/page_timeline.h"
#include "support/json_writer.h"

namespace unspool::report {
namespace {

// A node's key is its name and these marks. Frames with different marks stay apart, so that their shares are exact in
// any selection.
enum Mark : uint8_t { inlined = 1, derived = 2, guessed = 4 };
constexpr unsigned mark_bits = 3;

int64_t id_or_minus_one(uint32_t id) { return id == no_id ? -1 : int64_t{id}; }

const char* kind_of(const Profile& profile, const FrameName& name) {
  if (name.role == FrameName::Role::thread) return "thread";
  if (name.role == FrameName::Role::incomplete) return "incomplete";
  switch (name.kind) {
    case FrameKind::native: return "native";
    case FrameKind::kernel: return "kernel";
    case FrameKind::wait: return "waiting";
    case FrameKind::python: return "python";
    case FrameKind::java: return "java";
    case FrameKind::javascript: return "javascript";
    default: return is_unread(profile.modules[name.module]) ? "unread" : "generated";
  }
}

// The weight that a packed amount of 1 stands for.
uint64_t step_of(std::span<const Sample> samples) { return std::max<uint64_t>(common_weight(samples), 1); }

// On another thread or, if none can start, when the result is asked for.
template <class Work>
auto start(Work work) {
  return std::async(std::launch::async | std::launch::deferred, work);
}

class ProfileWriter {
 public:
  ProfileWriter(const Profile& profile, const Options& options, JsonWriter& json)
      : profile_(profile), options_(options), names_(profile), json_(json) {
    std::future<void> graph = start([this] { add_up_samples(); });
    FrameNames own_names(profile);  // since the other thread adds to `names_`
    annotations_ = annotate_hot_functions(profile, own_names, options);
    graph.get();
    for (Annotation& annotation : annotations_) annotation.function = names_.intern(own_names[annotation.function]);
    for (const PageTimeline::Lane& lane : timeline_.lanes) {
      for (const ThreadId id : lane.names) names_.of_thread(id);
    }
  }

  void write() {
    write_names();
    write_nodes();
    if (profile_.base) write_base(*profile_.base);
    write_scale(profile_.run, profile_.samples);
    write_timeline();
    write_annotations(json_, profile_, annotations_, names_, name_numbers_, options_);
    if (profile_.run.main_event().kind == Event::Kind::call) write_calls(json_, profile_, timeline_, ends_);
  }

 private:
  void add_up_samples() {
    CallTree tree(profile_, {[&](ThreadId id) { return key_of_group(id); },
                             [&](Ending ending) { return names_.of_ending(ending) << mark_bits; },
                             [&](const Stack& stack) { return keys_of(stack); }});
    ends_ = tree.add(profile_.samples);
    if (profile_.base) add_up_base(profile_.base->samples, tree.add(profile_.base->samples));
    nodes_ = std::move(tree).take_nodes();
    timeline_ = build_timeline(profile_, ends_, step_of(profile_.samples));
  }

  uint32_t key_of_group(ThreadId id) {
    const NameId name = names_.of_group(id);
    return name == no_id ? no_id : name << mark_bits;
  }

  void add_up_base(std::span<const Sample> samples, std::span<const uint32_t> ends) {
    const uint64_t step = step_of(samples);
    for (size_t id = 0; id < samples.size(); ++id) {
      base_amounts_[names_.of_thread(samples[id].thread)][ends[id]] += samples[id].weight / step;
    }
  }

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
      json_.tuple(names_[id].text, kind_of(profile_, names_[id]), id_or_minus_one(names_[id].module),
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

  void write_scale(const Run& run, std::span<const Sample> samples) {
    const Event& event = run.main_event();
    const char* noun = event.unit == Unit::bytes ? "byte" : (event.kind == Event::Kind::call ? "call" : "event");
    json_.fields("scale", [&] {
      json_.fields("unit", name_of(event.unit), "noun", noun, "step", step_of(samples), "variance",
                   sampling_variance(run, samples));
    });
  }

  void write_base(const Baseline& base) {
    PackedNumbers packed;
    for (const auto& [name, amounts] : base_amounts_) {
      packed.add(amounts.size());
      for (const auto& [node, amount] : amounts) {
        packed.add(node);
        packed.add(amount);
      }
    }
    json_.fields("base", [&] {
      write_scale(base.run, base.samples);
      json_.array("threads", base_amounts_, [&](const auto& entry) { return name_numbers_[entry.first]; });
      json_.fields("is_same_event", are_of_one_kind(profile_.run.main_event(), base.run.main_event()));
      json_.fields("cells", packed.finish());
    });
  }

  void write_timeline() {
    json_.array("lanes", timeline_.lanes, [&](const PageTimeline::Lane& lane) {
      const Thread& thread = profile_.threads[lane.names.front()];
      json_.value([&] {
        json_.array("names", lane.names, [&](ThreadId id) { return name_numbers_[names_.of_thread(id)]; });
        json_.fields("threads", lane.threads, "pid", thread.pid, "tid", thread.tid, "command",
                     lane.one_command ? thread.command : "");
      });
    });
    json_.fields("bin_ns", timeline_.bin_ns, "bins", timeline_.bins, "has_durations", timeline_.has_durations);
    json_.fields("cell_count", timeline_.cells.size(), "cells", pack_cells(timeline_).finish());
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
  const Options& options_;
  FrameNames names_;
  JsonWriter& json_;
  std::vector<uint32_t> keys_;  // of the last frame
  std::vector<CallTree::Node> nodes_;
  std::vector<uint32_t> ends_;  // by sample: the node at which its path ends
  PageTimeline timeline_;
  std::vector<Annotation> annotations_;
  std::map<NameId, std::unordered_map<uint32_t, uint64_t>> base_amounts_;  // by the thread's name and the node
  std::vector<uint32_t> name_numbers_;
};

}  // namespace

void print_html(std::span<const Profile> views, std::FILE* out, const Options& options) {
  Options shared = options;
  shared.list_code = share_listings(views, options.list_code);
  put(out, page_before_profile);
  for (const Profile& view : views) {
    put(out, &view == views.data() ? "[" : ",");
    JsonWriter json(out);
    json.value([&] {
      std::future<std::string> overview = start([&] { return json_overview(view); });
      ProfileWriter(view, shared, json).write();
      json.fields("overview", RawJson{overview.get()});
      if (!has_runtime_frames(view)) return;
      if (Profile hidden = view; hide_native_frames(hidden))
        json.fields("without_native", [&] { ProfileWriter(hidden, shared, json).write(); });
    });
  }
  put(out, "]");
  put(out, page_after_profile);
}

}  // namespace unspool::report

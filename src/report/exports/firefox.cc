// The Firefox Profiler's "processed" format, version 60, which the viewer upgrades as it loads. Unlike the Gecko format
// it gives samples a weight, and its threads share one table of stacks. A function is a frame's name.

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <unordered_map>
#include <utility>

#include "profile/query/call_tree.h"
#include "profile/query/calls.h"
#include "profile/query/declarations.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/scale.h"
#include "report/exports/samples.h"
#include "report/formats.h"
#include "support/clock.h"
#include "support/json_writer.h"
#include "support/text.h"

namespace unspool::report {
namespace {

enum Category : uint8_t { other, user, kernel, generated, off_cpu, guessed, incomplete, python, java, javascript };

// Names and colours, by Category.
constexpr std::array<std::pair<const char*, const char*>, 10> categories = {{{"Other", "grey"},
                                                                             {"User", "yellow"},
                                                                             {"Kernel", "orange"},
                                                                             {"Generated", "green"},
                                                                             {"Off-CPU", "lightblue"},
                                                                             {"Guessed", "purple"},
                                                                             {"Incomplete", "red"},
                                                                             {"Python", "blue"},
                                                                             {"Java", "brown"},
                                                                             {"JavaScript", "magenta"}}};

Category category_of(FrameKind kind) {
  switch (kind) {
    case FrameKind::native: return user;
    case FrameKind::kernel: return kernel;
    case FrameKind::wait: return off_cpu;
    case FrameKind::marker: return other;
    case FrameKind::python: return python;
    case FrameKind::java: return java;
    case FrameKind::javascript: return javascript;
    default: return generated;
  }
}

std::optional<uint32_t> nullable(uint32_t id) { return id != no_id ? std::optional(id) : std::nullopt; }

// Exact, and several times faster to write than a double.
class Milliseconds {
 public:
  explicit Milliseconds(uint64_t ns) {
    char* point = std::to_chars(digits_.data(), digits_.data() + 20, ns / millisecond).ptr;
    std::to_chars(point, point + 7, millisecond + ns % millisecond);  // the point replaces its leading 1
    *point = '.';
    size_ = point - digits_.data() + (ns % 1000 == 0 ? 4 : 7);
  }

  operator RawJson() const { return {{digits_.data(), size_}}; }

 private:
  std::array<char, 27> digits_ = {};
  size_t size_ = 0;
};

// An inlined call and the reason for an incomplete stack each have a row.
struct FrameRow {
  SourceLine source;
  Category category = other;
  uint32_t inline_depth = 0;
  NameId called = 0;  // the function at depth 0
};

struct SampleRow {
  uint64_t time_ns = 0;
  uint64_t weight = 0;
  uint32_t stack = no_id;
  bool is_on_cpu = false;
};

class FirefoxWriter {
 public:
  FirefoxWriter(const Profile& profile, std::FILE* out)
      : profile_(profile), names_(profile), json_(out), rows_of_frames_(2 * profile.frames.size()) {
    CallTree tree(profile, {.of_ending = [&](Ending ending) { return row_of(ending); },
                            .of_frame = [&](const Stack& stack) { return rows_of(stack); },
                            .merge_stacks = false});
    ends_ = tree.add(profile.samples);
    nodes_ = std::move(tree).take_nodes();
  }

  void write() {
    json_.value([&] {
      json_.fields("meta", [&] { write_meta(); });
      json_.array("libs", profile_.modules, [&](const Module& module) {
        json_.object("name", base_name(module.path), "debugName", base_name(module.path), "path", module.path,
                     "debugPath", module.path, "codeId", module.build_id, "breakpadId", "", "arch", "");
      });
      write_threads();
      json_.fields("shared", [&] { write_shared(); });
    });
  }

 private:
  uint32_t row_of(Ending ending) {
    const auto [entry, is_new] = rows_of_endings_.try_emplace(ending, frames_.size());
    if (is_new) frames_.push_back({{names_.of_ending(ending)}, incomplete});
    return entry->second;
  }

  std::span<const uint32_t> rows_of(const Stack& stack) {
    const bool is_guessed = stack.method == Method::frame_pointer;
    std::vector<uint32_t>& rows = rows_of_frames_[2 * size_t{stack.frame} + (is_guessed ? 1 : 0)];
    if (!rows.empty()) return rows;
    const Category category = is_guessed ? guessed : category_of(profile_.frames[stack.frame].kind);
    const std::vector<SourceLine> lines = names_.lines_of(stack.frame);
    for (uint32_t depth = 0; depth < lines.size(); ++depth) {
      rows.push_back(static_cast<uint32_t>(frames_.size()));
      frames_.push_back({lines[depth], category, depth, lines[0].name});
    }
    return rows;
  }

  void write_meta() {
    json_.fields("version", 32, "preprocessedProfileVersion", 60, "processType", 0, "stackwalk", 1);
    json_.fields("symbolicated", true, "symbolicationNotSupported", true);
    json_.fields("usesOnlyOneStackType", !has_runtime_frames(profile_));
    json_.fields("sourceCodeIsNotOnSearchfox", true, "markerSchema", RawJson{"[]"}, "importedFrom", "unspool");
    json_.fields("product", profile_.run.target, "startTime", Milliseconds(profile_.run.start_unix_ns));
    json_.fields("interval", Milliseconds(is_time_ && scale_.step > 1 ? scale_.step : millisecond));
    if (is_time_)
      json_.fields("sampleUnits", [&] { json_.fields("time", "ms", "eventDelay", "ms", "threadCPUDelta", "µs"); });
    json_.array("categories", categories, [&](const auto& category) {
      json_.object("name", category.first, "color", category.second, "subcategories", RawJson{R"(["Other"])"});
    });
  }

  void write_threads() {
    const std::vector<ThreadId> tracks = find_tracks(profile_, names_);
    const std::vector<std::vector<uint32_t>> samples = samples_by_track(profile_, tracks);
    std::vector<std::vector<Call>> calls(samples.size());
    for (const Call& call : find_calls(profile_)) calls[tracks[call.sample->thread]].push_back(call);

    // A process goes by the last name of its first thread.
    std::vector<ThreadId> sampled;
    std::unordered_map<uint32_t, ThreadId> leaders;
    for (ThreadId id = 0; id < samples.size(); ++id) {
      const Thread& thread = profile_.threads[id];
      if (samples[id].empty()) continue;
      sampled.push_back(id);
      if (thread.pid == thread.tid || !leaders.contains(thread.pid)) leaders[thread.pid] = id;
    }
    json_.array("threads", sampled, [&](ThreadId id) {
      json_.value([&] {
        write_thread(id, leaders[profile_.threads[id].pid]);
        write_markers(calls[id]);
        write_samples(samples[id]);
      });
    });
  }

  void write_thread(ThreadId id, ThreadId leader) {
    const Thread& thread = profile_.threads[id];
    json_.fields("name", name_of_track(profile_, names_, id));
    if (profile_.grouped_by.empty()) {
      json_.fields("processName", names_[names_.of_thread(leader)].text, "pid", std::to_string(thread.pid));
      json_.fields("tid", thread.tid, "isMainThread", id == leader && thread.pid == thread.tid);
    } else {
      json_.fields("processName", "By " + profile_.grouped_by, "pid", "0", "tid", id + 1, "isMainThread", false);
    }
    json_.fields("processType", "default", "processStartupTime", 0, "processShutdownTime", nullptr);
    json_.fields("registerTime", 0, "unregisterTime", nullptr, "pausedRanges", RawJson{"[]"});
  }

  // A traced call is an interval, or an instant if it did not return.
  void write_markers(const std::vector<Call>& calls) {
    table("markers", calls, [&](auto column) {
      column("name", [&](const Call& call) { return string(profile_.run.trace->functions[call.function].name); });
      column("startTime", [](const Call& call) { return Milliseconds(call.sample->time_ns); });
      column("endTime",
             [](const Call& call) { return Milliseconds(call.sample->time_ns + call.duration_ns.value_or(0)); });
      column("phase", [](const Call& call) { return call.duration_ns ? 1 : 0; });
      column("category", 0);
      column("data", nullptr);
    });
  }

  void write_samples(const std::vector<uint32_t>& ids) {
    // A thread's samples lie far apart, and each column would fetch them again.
    std::vector<SampleRow> samples;
    samples.reserve(ids.size());
    for (const uint32_t id : ids) {
      const Sample& sample = profile_.samples[id];
      const bool is_on_cpu = profile_.run.events[sample.event].kind == Event::Kind::cpu_time;
      samples.push_back({sample.time_ns, sample.weight, ends_[id] - 1, is_on_cpu});
    }

    json_.fields("samples", [&] {
      json_.fields("length", samples.size());
      json_.array("stack", samples, [](const SampleRow& sample) { return nullable(sample.stack); });
      json_.array("time", samples, [](const SampleRow& sample) { return Milliseconds(sample.time_ns); });
      if (scale_.unit == Unit::nanoseconds) {
        json_.fields("weightType", "tracing-ms");
        json_.array("weight", samples, [](const SampleRow& sample) { return Milliseconds(sample.weight); });
      } else {
        json_.fields("weightType", scale_.unit == Unit::bytes ? "bytes" : "samples");
        json_.array("weight", samples, [&](const SampleRow& sample) { return scale_.number(sample.weight); });
      }
      if (!is_time_) return;
      json_.array("threadCPUDelta", samples,
                  [](const SampleRow& row) { return row.is_on_cpu ? row.weight / 1000 : 0; });
    });
  }

  // The root of the call tree has no row.
  void write_shared() {
    using Node = CallTree::Node;
    table("stackTable", std::span(nodes_).subspan(1), [](auto column) {
      column("prefix", [](const Node& node) { return nullable(node.parent - 1); });
      column("frame", &Node::key);
    });
    const std::vector<Declaration> declarations = find_declarations(profile_, names_);
    write_frames(declarations);
    write_functions(declarations);
    table("resourceTable", profile_.modules, [&](auto column) {
      column("lib", [&](const Module& module) { return &module - profile_.modules.data(); });
      column("name", [&](const Module& module) { return string(base_name(module.path)); });
      column("type", 1);  // a library
      column("host", nullptr);
    });
    table("sources", profile_.files, [&](auto column) {
      column("filename", [&](const std::string& path) { return string(path); });
      column("id", nullptr);
    });
    json_.array("stringArray", strings_);
  }

  void write_frames(const std::vector<Declaration>& declarations) {
    std::vector<NameId> symbols;
    std::vector<uint32_t> symbol_of(names_.all().size(), no_id);
    const auto symbol = [&](const FrameRow& frame) -> std::optional<uint32_t> {
      if (frame.category == incomplete) return std::nullopt;
      if (symbol_of[frame.called] == no_id) {
        symbol_of[frame.called] = static_cast<uint32_t>(symbols.size());
        symbols.push_back(frame.called);
      }
      return symbol_of[frame.called];
    };
    // The viewer looks for a line in its function's file.
    const auto line = [&](const FrameRow& frame) {
      const FileId file = declarations[frame.source.name].file;
      return nullable(file != no_id && file == frame.source.file && frame.source.line != 0 ? frame.source.line : no_id);
    };
    table("frameTable", frames_, [&](auto column) {
      column("func", [](const FrameRow& frame) { return frame.source.name; });
      column("category", &FrameRow::category);
      column("inlineDepth", &FrameRow::inline_depth);
      column("nativeSymbol", symbol);
      column("line", line);
      column("address", -1);
      column("subcategory", 0);
      column("innerWindowID", 0);
      column("column", nullptr);
    });
    table("nativeSymbols", symbols, [&](auto column) {
      column("name", [&](NameId id) { return string(names_[id].text); });
      column("libIndex", [&](NameId id) { return names_[id].module; });
      column("address", 0);
      column("functionSize", nullptr);
    });
  }

  void write_functions(const std::vector<Declaration>& declarations) {
    table("funcTable", names_.all(), [&](auto column) {
      column("name", [&](const FrameName& name) { return string(name.text); });
      column("resource", [](const FrameName& name) { return name.module == no_id ? -1 : int64_t{name.module}; });
      json_.array("source", declarations, [](const auto& declared) { return nullable(declared.file); });
      json_.array("lineNumber", declarations,
                  [](const auto& declared) { return nullable(declared.line != 0 ? declared.line : no_id); });
      column("columnNumber", nullptr);
      // The viewer can hide all other functions.
      column("isJS", [](const FrameName& name) { return is_managed(name.kind); });
      column("relevantForJS", false);
    });
  }

  // `write_columns` gets a function that takes a column's name, and its function of a row or its one value.
  void table(std::string_view name, const auto& rows, auto write_columns) {
    json_.fields(name, [&] {
      json_.fields("length", rows.size());
      write_columns([&](std::string_view column_name, auto cell) {
        if constexpr (std::invocable<decltype(cell), decltype(rows[0])>) {
          json_.array(column_name, rows, cell);
        } else {
          json_.array(column_name, rows, [&](const auto&) { return cell; });
        }
      });
    });
  }

  // The text must outlast the writing, so no name may be made after one has come here.
  uint64_t string(std::string_view text) {
    const auto [entry, is_new] = string_ids_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  const Profile& profile_;
  const Scale scale_ = Scale::of(profile_);
  const bool is_time_ = profile_.run.main_event().unit == Unit::nanoseconds;
  FrameNames names_;
  JsonWriter json_;
  std::vector<FrameRow> frames_;
  std::vector<std::vector<uint32_t>> rows_of_frames_;  // two for each of the profile's frames: sure, and guessed
  std::map<Ending, uint32_t> rows_of_endings_;
  std::vector<CallTree::Node> nodes_;
  std::vector<uint32_t> ends_;  // by sample: the node at which its path ends
  std::vector<std::string_view> strings_;
  std::unordered_map<std::string_view, uint64_t> string_ids_;
};

}  // namespace

void print_firefox(const Profile& profile, std::FILE* out) {
  FirefoxWriter(profile, out).write();
  put(out, "\n");
}

}  // namespace unspool::report

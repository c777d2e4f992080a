// Fills the page's slot with the profile. ProfileData in web/paths.js describes what is written here.

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "profile/query/declarations.h"
#include "profile/query/waits.h"
#include "report/exports/json.h"
#include "report/output.h"
#include "report/page/page.h"
#include "report/page/page_paths.h"
#include "report/page/page_timeline.h"
#include "report/report.h"

namespace unspool::report {
namespace {

using profile::no_id;

// Writes `"name":VALUE,` as the value grows: an array, or a string of packed numbers.
class Field {
 public:
  static Field array(std::FILE* out, std::string_view name) { return {out, name, '[', ']'}; }
  static Field numbers(std::FILE* out, std::string_view name) { return {out, name, '"', '"'}; }

  void add(std::string_view json) {
    if (!std::exchange(empty_, false)) text_ += ',';
    text_ += json;
    flush_if_full();
  }

  // In base 26 from the lowest digit. The last digit is a small letter, and the others are capitals.
  void pack(uint64_t number) {
    for (; number >= 26; number /= 26) text_ += static_cast<char>('A' + number % 26);
    text_ += static_cast<char>('a' + number);
    flush_if_full();
  }

  void finish() { put(out_, text_ + closing_ + ",\n"); }

 private:
  Field(std::FILE* out, std::string_view name, char opening, char closing)
      : out_(out), text_(fmt::format("\"{}\":{}", name, opening)), closing_(closing) {}

  void flush_if_full() {
    if (text_.size() < 65536) return;
    put(out_, text_);
    text_.clear();
  }

  std::FILE* out_;
  std::string text_;
  char closing_;
  bool empty_ = true;
};

int64_t id_or_minus_one(uint32_t id) { return id == no_id ? -1 : int64_t{id}; }

const char* kind_of(const profile::FrameName& name, const profile::Profile& profile) {
  if (name.kind == profile::FrameName::Kind::thread) return "thread";
  if (name.kind == profile::FrameName::Kind::incomplete) return "incomplete";
  if (profile::is_off_cpu(profile.modules[name.module])) return "waiting";
  switch (profile.modules[name.module].kind) {
    case profile::ModuleKind::kernel: return "kernel";
    case profile::ModuleKind::anonymous: return "generated";
    case profile::ModuleKind::file: break;
  }
  return "native";
}

// The page numbers names in order of name. Returns those numbers.
std::vector<uint32_t> print_labels(const profile::Profile& profile, profile::FrameNames& names, std::FILE* out) {
  Field modules = Field::array(out, "modules");
  for (const profile::Module& module : profile.modules) modules.add(json_string(module.path));
  modules.finish();
  Field files = Field::array(out, "files");
  for (const std::string& file : profile.files) files.add(json_string(file));
  files.finish();

  const std::vector<profile::Declaration> sources = profile::find_declarations(profile, names);
  const std::vector<profile::NameId> alphabet = names.by_name();
  std::vector<uint32_t> numbers(alphabet.size());
  Field rows = Field::array(out, "labels");
  for (uint32_t number = 0; const profile::NameId id : alphabet) {
    numbers[id] = number++;
    rows.add(fmt::format("[{},\"{}\",{},{},{}]", json_string(names[id].text), kind_of(names[id], profile),
                         id_or_minus_one(names[id].module), id_or_minus_one(sources[id].file), sources[id].line));
  }
  rows.finish();
  return numbers;
}

void print_nodes(const PagePaths& paths, std::span<const uint32_t> name_numbers, std::FILE* out) {
  put(out, fmt::format("\"node_count\":{},", paths.nodes.size()));
  Field nodes = Field::numbers(out, "nodes");
  for (size_t id = 1; id < paths.nodes.size(); ++id) {
    const PagePaths::Node& node = paths.nodes[id];
    nodes.pack(name_numbers[node.name]);
    nodes.pack((id - node.parent) << PagePaths::mark_bits | uint64_t{node.marks});
  }
  nodes.finish();
}

void print_base(const profile::Baseline& base, const PagePaths& paths, std::FILE* out) {
  std::vector<uint64_t> counts(paths.nodes.size());
  for (size_t id = 0; id < base.samples.size(); ++id) counts[paths.of_base_sample[id]] += base.samples[id].count;
  Field self = Field::numbers(out, "base");
  for (const uint64_t count : counts) self.pack(count);
  self.finish();
}

void print_timeline(const profile::Profile& profile, const PageTimeline& timeline, std::FILE* out) {
  put(out,
      fmt::format(R"("bin_ns":{},"bins":{},"cell_count":{},)", timeline.bin_ns, timeline.bins, timeline.cells.size()));
  Field cells = Field::numbers(out, "cells");
  auto next = timeline.cells.begin();
  for (size_t slot = 0; slot < timeline.lanes.size() * timeline.bins; ++slot) {
    const auto end = std::find_if(next, timeline.cells.end(), [&](const PageTimeline::Cell& cell) {
      return size_t{cell.lane} * timeline.bins + cell.bin != slot;
    });
    cells.pack(static_cast<uint64_t>(end - next));
    for (uint32_t previous = 0; next != end; previous = next++->node) {
      cells.pack(uint64_t{next->node - previous} << 1 | (next->count == 1 ? 0 : 1));
      if (next->count != 1) cells.pack(next->count);
      if (profile.run.trace) cells.pack(next->duration_ns);
    }
  }
  cells.finish();
}

void print_lanes(const profile::Profile& profile, const PageTimeline& timeline, profile::FrameNames& names,
                 std::span<const uint32_t> name_numbers, std::FILE* out) {
  Field lanes = Field::array(out, "lanes");
  for (const PageTimeline::Lane& lane : timeline.lanes) {
    const profile::Thread& thread = profile.threads[lane.first];
    lanes.add(fmt::format(R"({{"label":{},"threads":{},"pid":{},"tid":{}}})",
                          id_or_minus_one(lane.one_name ? name_numbers[names.of_thread(lane.first)] : no_id),
                          lane.threads, thread.pid, thread.tid));
  }
  lanes.finish();
}

}  // namespace

void print_html(const profile::Profile& profile, std::FILE* out) {
  profile::FrameNames names(profile);
  const PagePaths paths = find_paths(profile, names);
  const PageTimeline timeline = build_timeline(profile, paths.of_sample);
  put(out, page_before_profile);
  put(out, "{");
  const std::vector<uint32_t> name_numbers = print_labels(profile, names, out);
  print_nodes(paths, name_numbers, out);
  if (profile.base) print_base(*profile.base, paths, out);
  print_lanes(profile, timeline, names, name_numbers, out);
  print_timeline(profile, timeline, out);
  put(out, fmt::format("\"overview\":{}}}", json_overview(profile)));
  put(out, page_after_profile);
}

}  // namespace unspool::report

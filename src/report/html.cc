// Fills the page's slot with the profile. ProfileData in page/call_tree.js describes what is written here.

#include <fmt/format.h>

#include <utility>

#include "report/call_tree.h"
#include "report/json.h"
#include "report/output.h"
#include "report/page.h"
#include "report/report.h"

namespace unspool::report {
namespace {

// Writes `"name":[...],` as its elements are added.
class JsonArray {
 public:
  JsonArray(std::FILE* out, std::string_view name) : out_(out), text_(fmt::format("\"{}\":[", name)) {}

  void add(std::string_view json) {
    if (!std::exchange(empty_, false)) text_ += ',';
    text_ += json;
    if (text_.size() < 65536) return;
    put(out_, text_);
    text_.clear();
  }

  void add(uint64_t number) {
    const fmt::format_int digits(number);
    add(std::string_view(digits.data(), digits.size()));
  }

  void finish() { put(out_, text_ + "],\n"); }

 private:
  std::FILE* out_;
  std::string text_;
  bool empty_ = true;
};

const char* kind_of(const Label& label, const profile::Profile& profile) {
  if (label.kind == Label::Kind::thread) return "thread";
  if (label.kind == Label::Kind::incomplete) return "incomplete";
  switch (profile.modules[label.module].kind) {
    case profile::ModuleKind::kernel: return "kernel";
    case profile::ModuleKind::anonymous: return "generated";
    case profile::ModuleKind::file: break;
  }
  return "native";
}

void print_labels(const profile::Profile& profile, const Labels& labels, std::FILE* out) {
  JsonArray modules(out, "modules");
  for (const profile::Module& module : profile.modules) modules.add(json_string(module.path));
  modules.finish();

  JsonArray rows(out, "labels");
  for (const Label& label : labels.all()) {
    const int64_t module = label.module == profile::no_id ? -1 : int64_t{label.module};
    rows.add(fmt::format("[{},\"{}\",{}]", json_string(label.name), kind_of(label, profile), module));
  }
  rows.finish();
}

void print_nodes(const std::vector<CallNode>& tree, std::FILE* out) {
  JsonArray nodes(out, "nodes");
  for (size_t id = 1; id < tree.size(); ++id) {
    for (const uint64_t number : {uint64_t{tree[id].label}, uint64_t{id - tree[id].parent}, tree[id].self}) {
      nodes.add(number);
    }
  }
  nodes.finish();

  JsonArray doubts(out, "doubts");
  for (size_t id = 1; id < tree.size(); ++id) {
    if (tree[id].derived + tree[id].guessed == 0) continue;
    for (const uint64_t number : {uint64_t{id}, tree[id].derived, tree[id].guessed}) doubts.add(number);
  }
  doubts.finish();
}

void print_times(const std::vector<CallNode>& tree, std::FILE* out) {
  JsonArray times(out, "times");
  for (const CallNode& node : tree) times.add(node.self_ns);
  times.finish();
}

}  // namespace

void print_html(const profile::Profile& profile, std::FILE* out) {
  Labels labels(profile);
  const std::vector<CallNode> tree = build_call_tree(profile, labels);
  put(out, page_before_profile);
  put(out, "{");
  print_labels(profile, labels, out);
  print_nodes(tree, out);
  if (profile.run.trace) print_times(tree, out);
  put(out, fmt::format("\"overview\":{}}}", json_overview(profile)));
  put(out, page_after_profile);
}

}  // namespace unspool::report

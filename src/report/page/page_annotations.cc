#include "report/page/page_annotations.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "profile/query/scale.h"
#include "profile/query/shares.h"
#include "report/annotate/annotation.h"
#include "support/clock.h"
#include "support/numbers.h"

namespace unspool::report {
namespace {

// Every `record` writes a page, so this must stay cheap.
constexpr size_t most_functions = 30;
constexpr double least_share = 0.005;
constexpr size_t most_hot_rows = 40;
constexpr size_t most_bytes = 400'000;
constexpr ListingLimits limits = {.code_bytes = 256 << 10, .compressed_debug_bytes = 16 << 20};
constexpr uint64_t time_limit_ns = second / 2;

// A page gets shared, and the addresses of the kernel and of generated code would tell where those lie in memory.
std::vector<NameId> choose_functions(const Profile& profile, FrameNames& names) {
  std::vector<OwnWeight> weights = find_own_weights(profile, names);
  uint64_t all = 0;  // of the main event alone, or idle threads' waits would leave no function hot
  for (const Sample& sample : profile.samples) all += sample.event == 0 ? sample.weight : 0;
  std::erase_if(weights, [&](const OwnWeight& weight) {
    const FrameName& name = names[weight.function];
    return (profile.modules[name.module].kind != ModuleKind::file && name.file.empty()) ||
           share(weight.with_inlined, all) < least_share;
  });
  // Else a deep chain of inlined calls could take every place.
  std::ranges::sort(weights, std::greater(),
                    [](const OwnWeight& weight) { return weight.alone + weight.with_inlined / 4; });
  std::vector<NameId> functions(std::min(weights.size(), most_functions));
  std::ranges::transform(std::span(weights).first(functions.size()), functions.begin(), &OwnWeight::function);
  return functions;
}

void write_section(JsonWriter& json, const AnnotatedSection& section) {
  constexpr std::array kinds = {"source", "inlined", "instruction", "location", "fold"};
  json.fields("unit", section.unit, "title", section.title);
  json.array("rows", section.rows, [&](const AnnotatedRow& row) {
    const char* kind = kinds.at(static_cast<size_t>(row.kind));
    if (row.tally.total == 0) return json.tuple(kind, row.position, row.label, row.code);
    json.tuple(kind, row.position, row.label, row.code, row.tally.self, row.tally.total);
  });
}

std::string json_of(const Annotation& annotation, const Module& module, uint32_t label, const std::string& name) {
  JsonWriter json;
  json.value([&] {
    json.fields("label", label, "name", name, "module", base_name(module.path), "self", annotation.tally.self, "total",
                annotation.tally.total);
    json.array("notes", annotation.notes);
    json.array("sections", annotation.sections,
               [&](const AnnotatedSection& section) { json.value([&] { write_section(json, section); }); });
  });
  return json.text();
}

}  // namespace

ListCode share_listings(std::span<const Profile> views, const ListCode& list_code) {
  if (!list_code || views.size() < 2) return list_code;
  struct Shared {
    std::vector<uint64_t> offsets;
    std::optional<Listing> listing;
  };
  const auto modules = std::make_shared<std::map<std::pair<std::string, std::string>, Shared>>();
  const auto shared = [modules](const Module& module) -> Shared& { return (*modules)[{module.path, module.build_id}]; };
  for (const Profile& view : views) {
    FrameNames names(view);
    const std::vector<NameId> chosen = choose_functions(view, names);
    for (FrameId id = 0; id < view.frames.size(); ++id) {
      if (const std::span<const NameId> own = names.of_frame(id); std::ranges::find_first_of(own, chosen) != own.end())
        shared(view.modules[view.frames[id].module]).offsets.push_back(view.frames[id].offset);
    }
  }
  return [=](const Profile& profile, ModuleId id, std::span<const uint64_t> first, ListingLimits all) {
    auto& [offsets, listing] = shared(profile.modules[id]);
    if (listing) return *listing;
    offsets.insert(offsets.begin(), first.begin(), first.end());
    all.code_bytes *= 2;
    return listing.emplace(list_code(profile, id, offsets, all));
  };
}

std::vector<Annotation> annotate_hot_functions(const Profile& profile, FrameNames& names, const Options& options) {
  const std::vector<NameId> chosen = options.list_code ? choose_functions(profile, names) : std::vector<NameId>();
  if (chosen.empty()) return {};
  const AnnotationOptions bounds = {.list_code = options.list_code,
                                    .reads_source = options.embed_source,
                                    .most_hot_rows = most_hot_rows,
                                    .limits = limits,
                                    .deadline_ns = now_ns() + time_limit_ns};
  return annotate(profile, names, chosen, bounds);
}

void write_annotations(JsonWriter& json, const Profile& profile, std::span<const Annotation> annotations,
                       const FrameNames& names, std::span<const uint32_t> label_numbers, const Options& options) {
  std::vector<std::string> functions;
  size_t bytes = 0;
  for (const Annotation& one : annotations) {
    std::string text = json_of(one, profile.modules[one.module], label_numbers[one.function], names[one.function].text);
    if (bytes + text.size() > most_bytes) continue;
    bytes += text.size();
    functions.push_back(std::move(text));
  }
  json.fields("annotations", [&] {
    json.fields("whole", total_weight(profile.samples), "has_source", options.embed_source);
    json.array("functions", functions, [](const std::string& text) { return RawJson{text}; });
  });
}

}  // namespace unspool::report

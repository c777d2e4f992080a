#include "profile/builder.h"

#include <algorithm>
#include <functional>
#include <string>

namespace unspool::profile {
namespace {

uint64_t name_key(uint32_t owner, std::string_view name) { return std::hash<std::string_view>()(name) + owner; }

}  // namespace

uint64_t Builder::text_key(const std::string& text) { return name_key(0, text); }
uint64_t Builder::function_key(const Function& function) {
  return name_key(function.module, function.name) + function.line;
}
uint64_t Builder::location_key(const SourceLocation& location) {
  return (uint64_t{location.function} << 32 | location.line) + location.inlined_at * 0xff51afd7ed558ccd;
}
uint64_t Builder::frame_key(const Frame& frame) {
  return frame.offset + (uint64_t{frame.module} << 40) + (uint64_t{frame.generation} << 48);
}
uint64_t Builder::thread_key(const Thread& thread) { return name_key(thread.tid, thread.name); }

ModuleId Builder::module(const Module& module) {
  profile_.modules.push_back(module);
  return static_cast<ModuleId>(profile_.modules.size() - 1);
}

uint32_t Builder::intern(IdTable<std::string, text_key>& index, std::vector<std::string>& rows, std::string_view text) {
  const auto matches = [&](const std::string& row) { return row == text; };
  return index.intern(rows, name_key(0, text), matches, [&] { return std::string(text); });
}

FileId Builder::file(std::string_view path) { return intern(files_, profile_.files, path); }

FunctionId Builder::function(const Function& function) { return functions_.intern(profile_.functions, function); }

LocationId Builder::location(const SourceLocation& location) { return locations_.intern(profile_.locations, location); }

FrameId Builder::frame(ModuleId module, uint64_t offset, uint32_t generation) {
  Frame wanted = {.module = module, .offset = offset, .generation = generation};
  const auto matches = [&](const Frame& row) {
    return row.offset == offset && row.module == module && row.generation == generation;
  };
  return frames_.intern(profile_.frames, frame_key(wanted), matches, [&] {
    wanted.kind = usual_frame_kind(profile_.modules[module]);
    return wanted;
  });
}

void Builder::find_frames(std::span<WantedFrame> wanted) {
  const auto key = [](const WantedFrame& frame) { return frame_key({.module = frame.module, .offset = frame.offset}); };
  for (const WantedFrame& frame : wanted) frames_.prefetch_slot(key(frame));
  for (const WantedFrame& frame : wanted) frames_.prefetch_row(profile_.frames, key(frame));
  for (auto& [offset, module, id] : wanted) id = frame(module, offset);
}

StackId Builder::stack(const Stack& stack) { return stacks_.intern(profile_.stacks, stack); }

ThreadId Builder::thread(const Thread& thread) { return threads_.intern(profile_.threads, thread); }

Label Builder::label(std::string_view key, Unit unit, uint64_t value) {
  std::vector<LabelKey>& keys = profile_.label_keys;
  const auto id = static_cast<LabelKeyId>(std::ranges::find(keys, key, &LabelKey::name) - keys.begin());
  if (id == keys.size()) keys.push_back({std::string(key), unit});
  return {id, value};
}

Label Builder::label(std::string_view key, std::string_view text) {
  return label(key, Unit::text, intern(strings_, profile_.strings, text));
}

void Builder::add_sample(Sample sample, std::span<const Label> labels) {
  sample.first_label = labels.empty() ? 0 : static_cast<uint32_t>(profile_.labels.size());
  sample.label_count = static_cast<uint8_t>(labels.size());
  profile_.labels.insert(profile_.labels.end(), labels.begin(), labels.end());
  profile_.samples.push_back(sample);
}

FrameKind usual_frame_kind(const Module& module) {
  if (module.kind == ModuleKind::file) return FrameKind::native;
  if (module.kind == ModuleKind::kernel) return FrameKind::kernel;
  if (module.path == python_path) return FrameKind::python;
  if (module.path == java_path) return FrameKind::java;
  if (module.path == javascript_path) return FrameKind::javascript;
  return module.path == generated_code_path ? FrameKind::generated : FrameKind::marker;
}

}  // namespace unspool::profile

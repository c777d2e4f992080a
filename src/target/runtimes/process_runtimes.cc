#include "target/runtimes/process_runtimes.h"

#include <algorithm>
#include <utility>

#include "target/runtimes/hotspot/image.h"
#include "target/runtimes/python/image.h"
#include "target/runtimes/v8/image.h"

namespace unspool::target {
namespace {

using FindImage = std::shared_ptr<const RuntimeImage> (*)(binary::Binary&);

constexpr FindImage finders[] = {
    python::find_image,
    hotspot::find_image,
    v8::find_image,
};

// Null unless its module holds a runtime, which is sought once.
const RuntimeImage* image_of(const Mapping& mapping) {
  if (!mapping.module) return nullptr;
  Module& module = *mapping.module;
  if (!module.runtime) {
    module.runtime.emplace();
    for (const FindImage find : finders) {
      if (module.binary && !*module.runtime) module.runtime = find(*module.binary);
    }
  }
  return module.runtime->get();
}

// Nothing for a further mapping of a part of its code, as V8 makes.
std::optional<uint64_t> bias_of(const Mapping& mapping) {
  const std::vector<binary::CodeSegment>& segments = mapping.module->binary->code_segments();
  const bool has_start = std::ranges::any_of(segments, [&](const binary::CodeSegment& segment) {
    return segment.offset - mapping.offset < mapping.end - mapping.start;
  });
  return has_start ? mapping.load_bias() : std::nullopt;
}

}  // namespace

std::optional<TickLayout> tick_layout_of(const Mapping& mapping) {
  const RuntimeImage* image = image_of(mapping);
  const std::optional<uint64_t> bias = image != nullptr ? bias_of(mapping) : std::nullopt;
  const TickLayout layout = bias ? image->tick_layout(*bias) : TickLayout();
  return layout.runtime != tick_of_none ? std::optional(layout) : std::nullopt;
}

bool has_unread_frames(const Stack& stack) {
  return std::ranges::any_of(stack.frames, [](const StackFrame& frame) {
    return frame.managed != nullptr && frame.managed->kind == ManagedFrame::Kind::unread;
  });
}

// A runtime stays once it has been seen, since stacks may still refer to its frames.
void ProcessRuntimes::set_sample(const AddressSpace& space, pid_t thread, uint64_t time_ns) {
  constexpr size_t most_runtimes = 8;
  time_ns_ = time_ns;
  heap_.set_sample(thread, time_ns);
  if (std::exchange(space_version_, space.version()) == space.version()) return;
  for (const Mapping& mapping : space.mappings()) {
    const RuntimeImage* image = image_of(mapping);
    const std::optional<uint64_t> bias = image != nullptr ? bias_of(mapping) : std::nullopt;
    if (!bias || runtimes_.size() == most_runtimes) continue;
    // The mappings of one file may have been reported with and without its build id, and then have two modules.
    const auto is_same = [&](const Entry& entry) {
      return entry.module == mapping.module || (entry.bias == *bias && entry.module->path == mapping.module->path);
    };
    if (std::ranges::none_of(runtimes_, is_same)) runtimes_.push_back({mapping.module, *bias, image->start(*bias)});
  }
}

void ProcessRuntimes::prepare(const RuntimeSample& sample) {
  for (const Entry& entry : runtimes_) entry.runtime->prepare(sample);
}

void ProcessRuntimes::finish(const RuntimeSample& sample, Stack& stack) {
  for (const Entry& entry : runtimes_) entry.runtime->finish(sample, stack);
}

}  // namespace unspool::target

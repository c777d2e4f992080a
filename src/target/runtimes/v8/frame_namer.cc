#include "target/runtimes/v8/frame_namer.h"

#include <utility>
#include <vector>

namespace unspool::target::v8 {

const ManagedFrame* FrameNamer::unread() {
  return frames_.unread(heap_.has_ended() ? "the process had ended before their functions were read"
                                          : "the collector had moved or freed their functions before they were read");
}

const ManagedFrame* FrameNamer::unoptimized(const Evidence& evidence, std::optional<int32_t> bytecode_offset) {
  Function* function = functions_.of_unoptimized(evidence);
  return function != nullptr ? functions_.frame_of(*function, bytecode_offset) : unread();
}

const ManagedFrame* FrameNamer::function_alone(const Evidence& evidence) {
  Function* function = functions_.at(evidence.shared).get();
  return function != nullptr ? functions_.frame_of(*function, std::nullopt) : nullptr;
}

const ManagedFrame* FrameNamer::stub_of(const Code& code) {
  if (code.kind == Code::Kind::regexp) return frames_.stub("[regular expression]");
  return code.kind == Code::Kind::wasm_wrapper ? frames_.stub("[WebAssembly wrapper]") : nullptr;
}

const ManagedFrame* FrameNamer::outside_frame(const Code& code, uint64_t address, uint64_t closure) {
  if (code.kind == Code::Kind::baseline) return unoptimized({0, closure, code.bytecode_address}, entry_offset);
  if (!code.is_optimized()) return stub_of(code);
  if (!code.function) return unread();
  const SourcePosition position = find_position(code.positions, static_cast<int64_t>(address - code.start));
  const bool has_line = position.offset >= 0 && position.inlining < 0;
  return frames_.function({code.function->call_at(has_line ? position.offset : code.function->start)});
}

// The exits to the deoptimizer have no positions. A return address that leads to one stands for that of a call.
void FrameNamer::describe_optimized(uint64_t address, Arrival arrival, Site& site) {
  const Code& code = *site.code;
  std::optional<uint64_t> offset = address - code.start;
  if (arrival == Arrival::called && *offset + 1 >= code.first_exit) {
    const SafepointFormat format = {heap_.layout().safepoints_length, code.kind == Code::Kind::maglev};
    const std::optional<uint32_t> original = find_original_return(code.safepoints, format, *offset + 1);
    offset = original > 0 ? std::optional<uint64_t>(*original - 1) : std::nullopt;
    site.lacks_inlined = !offset && !code.inlined.empty();
  } else if (*offset >= code.first_exit) {
    offset.reset();
  }

  SourcePosition position = offset ? find_position(code.positions, static_cast<int64_t>(*offset)) : SourcePosition();
  std::vector<ManagedCall> calls;
  while (position.inlining >= 0) {
    const auto index = static_cast<size_t>(position.inlining);
    constexpr size_t deepest = 256;
    if (index >= code.inlined.size() || !code.inlined[index].function || calls.size() == deepest) {
      site.lacks_inlined = true;
      calls.clear();
      position = {};
      break;
    }
    calls.push_back(code.inlined[index].function->call_at(position.offset));
    position = code.inlined[index].site;
  }
  site.lacks_inlined |= code.positions.empty() && !code.inlined.empty();
  calls.push_back(code.function->call_at(position.offset));
  const bool is_approximate = arrival == Arrival::interrupted && !code.inlined.empty();
  site.frame =
      frames_.function(std::move(calls), is_approximate ? "the innermost inlined JavaScript calls are "
                                                          "approximate, since not every instruction has a position"
                                                        : "");
}

const FrameNamer::Site& FrameNamer::generated(uint64_t address, Arrival arrival, const Evidence& evidence) {
  const uint64_t key = address << 2 | static_cast<uint64_t>(arrival);
  const auto known = sites_.find(key);
  if (known != sites_.end() && codes_.is_current(*known->second.code, evidence)) return known->second;

  Site site = {codes_.of_frame(address, evidence)};
  if (known != sites_.end() && known->second.code == site.code) return known->second;
  const Code* code = site.code.get();
  if (code == nullptr || (arrival != Arrival::interrupted && !code->has_return_to(address + 1)) ||
      (code->is_optimized() && !code->function)) {
    return unkept_ = {};
  }
  if (code->kind == Code::Kind::baseline) {
    site.frame = unoptimized(
        evidence, find_bytecode_offset(code->positions, code->bytecode, bytecode_sizes_, address - code->start));
    if (site.frame->kind == ManagedFrame::Kind::unread) return unkept_ = std::move(site);
  } else if (code->is_optimized()) {
    describe_optimized(address, arrival, site);
  } else {
    site.frame = stub_of(*code);
  }
  heap_.count_kept(64);
  return sites_[key] = std::move(site);
}

}  // namespace unspool::target::v8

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
  if (heap_.sample_ns() <= code.validity.contested_ns || !codes_.is_unchanged_at(code, address)) {
    const Function* called = functions_.at(heap_.field(closure, heap_.layout().closure_shared)).get();
    if (called == nullptr ||
        !(code.function ? called->is_same_as(*code.function) : called->bytecode == code.bytecode_address)) {
      return unread();
    }
  }
  if (code.kind == Code::Kind::baseline) return unoptimized({0, closure, code.bytecode_address}, entry_offset);
  if (!code.is_optimized()) return stub_of(code);
  if (!code.function) return unread();
  const SourcePosition position = find_position(code.positions, static_cast<int64_t>(address - code.start));
  const bool has_line = position.offset >= 0 && position.inlining < 0;
  return frames_.function({code.function->call_at(has_line ? position.offset : code.function->start)});
}

void FrameNamer::describe_optimized(uint64_t address, Arrival arrival, Site& site) {
  const Code& code = *site.code;
  InlinedCalls found = find_inlined_calls(code, address - code.start, arrival, heap_.layout());
  if (found.calls.empty()) {
    site.lacks_inlined = !code.inlined.empty();
    found = {{code.function->call_at(-1)}};
  }
  const char* note =
      "the innermost JavaScript line and inlined calls are those of the nearest place that V8 has recorded";
  site.frame = frames_.function(std::move(found.calls), found.is_approximate ? note : "");
}

const FrameNamer::Site& FrameNamer::generated(uint64_t address, Arrival arrival, const Evidence& evidence) {
  const uint64_t key = address << 2 | static_cast<uint64_t>(arrival);
  const auto known = sites_.find(key);
  if (known != sites_.end() && codes_.is_current(*known->second.code, address, evidence)) return known->second;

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

#include "target/runtimes/hotspot/program.h"

#include <algorithm>
#include <utility>

namespace unspool::target::hotspot {

void Program::start_batch(uint64_t batch_ns) {
  batch_ns_ = batch_ns;
  code_.start_batch(batch_ns);
}

bool Program::read_interpreter(Memory& memory, CachedBlob& interpreter) {
  if (transitions_.empty()) transitions_ = find_transitions(layout_, memory, code_.code_of(memory, interpreter));
  return !transitions_.empty();
}

const Transition* Program::transition_at(uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(transitions_, address, {}, [](const Transition& one) { return one.code.start; });
  return after != transitions_.begin() && after[-1].code.contains(address) ? &after[-1] : nullptr;
}

const ManagedFrame* Program::describe(Memory& memory, Site& site, const Frame& frame) {
  if (site.blob->unsure_ns == batch_ns_ && !site.has_descriptor) return unread(memory, code_replaced);
  if (site.frame == nullptr)
    site.frame = site.blob->is_method() ? describe_method(memory, site, frame) : frames_.stub(site.blob->name);
  return site.frame != nullptr ? site.frame : unread(memory, code_replaced);
}

// Only calls and safepoints have descriptors, unless the target has -XX:+DebugNonSafepoints. Other code takes the next.
const ManagedFrame* Program::describe_method(Memory& memory, const Site& site, const Frame& frame) {
  const Blob& blob = *site.blob;
  const bool is_in_prologue = frame.pc < blob.frame_complete;
  const Scopes::Descriptor* descriptor =
      is_in_prologue ? nullptr : blob.scopes.first_from(frame.instruction() + 1 - blob.code.start);
  std::vector<ManagedCall> calls;
  if (descriptor == nullptr) {
    const JavaMethod* method = method_at(memory, blob.method);
    if (method == nullptr) return nullptr;
    calls.push_back(method->call_at(is_in_prologue ? std::optional(0U) : std::nullopt));
  } else {
    const std::vector<Scopes::Call> scopes = blob.scopes.calls_of(*descriptor);
    if (scopes.empty() || scopes.back().method != blob.method) return nullptr;
    for (const Scopes::Call& scope : scopes) {
      const JavaMethod* method = method_at(memory, scope.method);
      if (method == nullptr || scope.bytecode_index > method->bytecodes.size) return nullptr;
      calls.push_back(method->call_at(scope.bytecode_index));
    }
  }
  const bool is_exact = site.has_descriptor || is_in_prologue || blob.kind == Blob::Kind::native_wrapper;
  return frames_.function(std::move(calls),
                          is_exact ? ""
                                   : "the line and inlined calls of the innermost compiled Java method are "
                                     "approximate: they are those of the next place that the JVM describes");
}

const ManagedFrame* Program::describe_interpreted(JavaMethod& method, uint32_t bytecode_index) {
  const ManagedFrame*& frame = method.interpreted_frames[bytecode_index];
  if (frame == nullptr) frame = frames_.function({method.call_at(bytecode_index)});
  return frame;
}

const ManagedFrame* Program::call_stub() {
  if (call_stub_ == nullptr) call_stub_ = frames_.stub("call_stub");
  return call_stub_;
}

const ManagedFrame* Program::unread(Memory& memory, const char* reason) {
  return frames_.unread(memory.read_value<uint8_t>(layout_.interpreter_queue) ? reason : process_ended);
}

}  // namespace unspool::target::hotspot

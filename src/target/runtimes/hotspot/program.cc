#include "target/runtimes/hotspot/program.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"
#include "target/runtimes/hotspot/nearest_scope.h"
#include "target/runtimes/hotspot/reading.h"
#include "target/runtimes/hotspot/unload_counter.h"

namespace unspool::target::hotspot {

Program::Program(const Layout& layout, Memory& memory, ManagedFrames& frames)
    : layout_(layout),
      code_(layout_, memory),
      methods_(layout_),
      frames_(frames),
      unload_counter_(find_unload_counter(memory, layout.counters)),
      unloaded_classes_(field(memory, unload_counter_)) {}

void Program::start_batch(Memory& memory, uint64_t time_ns) {
  const uint64_t unloaded = memory.read_value<uint64_t>(unload_counter_).value_or(unloaded_classes_);
  if (std::exchange(unloaded_classes_, unloaded) != unloaded) last_unload_ns_ = time_ns;
  // Classes are counted before their memory is freed. Without the counter, any batch may follow an unloading.
  const bool has_unloaded = unload_counter_ == 0 || time_ns - last_unload_ns_ < 250 * millisecond;
  batch_ = {time_ns, has_unloaded, unload_counter_ != 0 && time_ns - last_unload_ns_ > second, has_ended(memory)};
  code_.start_batch(batch_);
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
  // Other code would hardly have had a call that ends at the same address, but generated classes are much alike.
  const bool is_confirmed =
      (site.has_descriptor && !batch_.has_unloaded) || (site.blob->kind != Blob::Kind::compiled && !frame.interrupted);
  if (site.blob->unsure_ns == batch_.time_ns && !is_confirmed) return unread(memory, code_replaced);
  if (site.frame == nullptr)
    site.frame = site.blob->is_method() ? describe_method(memory, site, frame) : frames_.stub(site.blob->name);
  return site.frame != nullptr ? site.frame : unread(memory, code_replaced);
}

const ManagedFrame* Program::describe_method(Memory& memory, const Site& site, const Frame& frame) {
  CachedBlob& blob = *site.blob;
  // The methods of a freed blob may have been freed with it, so only what was read before counts.
  const auto method_of_blob = [&](uint64_t address) {
    const JavaMethod* method = method_at(memory, address);
    return method != nullptr && blob.is_gone && batch_.has_unloaded && method->read_ns == batch_.time_ns ? nullptr
                                                                                                         : method;
  };
  const bool is_in_prologue = frame.pc < blob.frame_complete;
  const bool is_exact = site.has_descriptor || is_in_prologue || blob.kind == Blob::Kind::native_wrapper;
  const Scopes::Descriptor* descriptor = is_exact ? nullptr : find_nearest_scope(code_, memory, blob, frame.pc);
  if (site.has_descriptor) descriptor = blob.scopes.first_from(frame.pc - blob.code.start);
  std::vector<ManagedCall> calls;
  if (descriptor == nullptr) {
    const JavaMethod* method = method_of_blob(blob.method);
    if (method == nullptr) return nullptr;
    calls.push_back(method->call_at(is_in_prologue ? std::optional(0U) : std::nullopt));
  } else {
    const std::vector<Scopes::Call> scopes = blob.scopes.calls_of(*descriptor);
    if (scopes.empty() || scopes.back().method != blob.method) return nullptr;
    for (const Scopes::Call& scope : scopes) {
      const JavaMethod* method = method_of_blob(scope.method);
      if (method == nullptr || scope.bytecode_index > method->bytecodes.size) return nullptr;
      calls.push_back(method->call_at(scope.bytecode_index));
    }
  }
  return frames_.function(std::move(calls),
                          is_exact ? ""
                                   : "the line and inlined calls of the innermost compiled Java method are "
                                     "approximate: they are those of the next place that the JVM describes");
}

const ManagedFrame* Program::describe_interpreted(Memory& memory, JavaMethod& method, uint32_t bytecode_index) {
  if (batch_.has_unloaded && method.read_ns == batch_.time_ns) return unread(memory, code_replaced);
  const ManagedFrame*& frame = method.interpreted_frames[bytecode_index];
  if (frame == nullptr) frame = frames_.function({method.call_at(bytecode_index)});
  return frame;
}

const ManagedFrame* Program::call_stub() {
  if (call_stub_ == nullptr) call_stub_ = frames_.stub("call_stub");
  return call_stub_;
}

const ManagedFrame* Program::unread(Memory& memory, const char* reason) {
  if (unload_counter_ == 0 && std::string_view(reason) == code_replaced)
    reason = "with -XX:-UsePerfData, code that is seen for the first time may have replaced an unloaded class's";
  return frames_.unread(has_ended(memory) ? process_ended : reason);
}

}  // namespace unspool::target::hotspot

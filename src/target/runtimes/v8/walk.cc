// Every frame of V8 has a record at rbp. Below it is a small integer that tells the type of a stub's frame, or else the
// context, the closure and the count of arguments. An unoptimized frame goes on with its bytecode, and with the offset
// in that or with feedback. Only the innermost code, and what has called it without building a frame, may lack one.

#include "target/runtimes/v8/walk.h"

#include <algorithm>
#include <array>

#include "target/runtimes/v8/tick_frames.h"
#include "unwind/arch/x86_64/traits.h"

namespace unspool::target::v8 {
namespace {

// In words below the record.
enum Slot : uint8_t { marker_slot = 1, closure_slot = 2, bytecode_slot = 4, offset_slot = 5, feedback_slot = 6 };

constexpr uint64_t wasm_marker = 4 << 1;

class Walker : Walk {
 public:
  Walker(const Walk& walk, const uint64_t* registers, Stack& stack) : Walk(walk), registers_(registers), stack_(stack) {
    const StackFrame& last = stack.frames.back();
    frame_ = {last.pc(), last.sp, last.fp, last.method, last.is_interrupted()};
    arrival_ = frame_.interrupted ? Arrival::interrupted : Arrival::called;
    stack.frames.pop_back();
  }

  std::optional<Frame> run_to_native_code() {
    do {
      if (stack_.frames.size() + 3 > max_frames) {
        stack_.ending = Ending::depth_limit;
        return std::nullopt;
      }
      const std::optional<uint64_t> offset = code_map.builtin_offset(frame_.pc);
      if (!(offset ? step_from_builtin(*offset) : step_from_generated())) return std::nullopt;
      if (mapping_at(frame_.instruction()) == nullptr) {
        stack_.ending = Ending::bad_return_address;
        return std::nullopt;
      }
    } while (runtime.owns(frame_.instruction()));
    return frame_;
  }

 private:
  const Mapping* mapping_at(uint64_t address) {
    for (const Mapping* mapping : mappings_) {
      if (mapping != nullptr && mapping->contains(address)) return mapping;
    }
    mappings_[1] = mappings_[0];
    return mappings_[0] = sample.space.find(address);
  }

  void add(uint64_t address, const ManagedFrame* managed) {
    stack_.frames.push_back({address, frame_.sp, mapping_at(address), frame_.method, false, frame_.fp, managed});
    frame_.method = Method::runtime;
  }

  void add(const ManagedFrame* managed) { add(frame_.instruction(), managed); }

  bool has_slot(Slot slot) const { return frame_.fp >= frame_.sp + uint64_t{8} * slot; }

  // 0 unless it has been pushed.
  uint64_t word_in(Slot slot) {
    uint64_t word = 0;
    return has_slot(slot) && reader_.read(frame_.fp - uint64_t{8} * slot, word) ? word : 0;
  }

  bool has_closure() { return is_object(word_in(marker_slot)) && is_object(word_in(closure_slot)); }

  // The tick's pairs and the frames both go up the stack.
  uint64_t shared_at_tick() {
    const TickCopy& tick = sample.snapshot.tick;
    for (; tick.runtime == tick_of_v8 && next_pair_ < tick.frames.size() * v8_pairs; ++next_pair_) {
      const __u64* pair = &tick.frames[next_pair_ / v8_pairs].words[next_pair_ % v8_pairs * 2];
      if (pair[0] >= frame_.fp) return pair[0] == frame_.fp && is_object(pair[1]) ? pair[1] : 0;
    }
    return 0;
  }

  Evidence evidence() {
    return {shared_at_tick(),
            word_in(closure_slot),
            word_in(bytecode_slot),
            {word_in(offset_slot), word_in(feedback_slot)}};
  }

  // The stored offset counts from the tagged pointer. A handler keeps it in a register, and stores it before a call.
  const ManagedFrame* interpreted() {
    const Evidence words = evidence();
    const uint64_t stored = words.feedback[0];
    std::optional<uint64_t> position = (stored & 1) == 0 ? std::optional(stored >> 32) : std::nullopt;
    const uint64_t first = namer.heap().layout().bytecode_start - 1;
    if (handler_registers_ != nullptr && handler_registers_[X86_64::r12] == words.bytecode &&
        handler_registers_[X86_64::r9] >= first && handler_registers_[X86_64::r9] < 1 << 24) {
      position = handler_registers_[X86_64::r9];
    }
    const bool is_valid = position && *position + 1 >= first && *position <= INT32_MAX;
    return namer.unoptimized(words, is_valid ? std::optional(static_cast<int32_t>(*position - first)) : std::nullopt);
  }

  // Until its frame is whole, the function has not begun.
  bool is_in_interpreted_frame() { return has_slot(offset_slot) && (word_in(marker_slot) & 1) != 0; }

  bool step_from_builtin(uint64_t pc_offset) {
    const Builtin& builtin = builtins.at(pc_offset);
    // The deoptimizer plants the start of a builtin as the return address into a frame that it has made.
    const bool is_planted = !frame_.interrupted && pc_offset == builtin.code().address;
    const uint64_t offset = frame_.interrupted || is_planted ? pc_offset : pc_offset - 1;
    const bool is_in_doubt = may_lack_frame_ && !is_planted;
    const FrameShape shape = is_in_doubt ? builtin.shapes().at(offset - builtin.code().address) : in_frame;
    if (shape.frames > 0 && builtin.is_interpreter() && is_in_interpreted_frame()) {
      add(interpreted());
      return step_by_record();
    }
    // An anonymous copy has no symbols.
    const uint64_t address = frame_.pc - pc_offset + offset;
    const Mapping* mapping = mapping_at(address);
    add(mapping != nullptr && mapping->module ? address : builtins_address + offset, nullptr);
    if (shape.frames == 0) return step_without_record(shape);
    if ((is_planted || builtin.shapes().inherits_frame()) && is_in_interpreted_frame())
      add(is_planted ? interpreted() : namer.unoptimized(evidence(), std::nullopt));
    return step_by_record();
  }

  bool step_from_generated() {
    const uint64_t address = frame_.instruction();
    if (word_in(marker_slot) == wasm_marker) return step_from_unknown();
    if (may_lack_frame_) {
      if (const std::shared_ptr<Code> code = namer.codes().at(address)) {
        const FrameShape shape = code->shape_at(address);
        if (shape.frames == 0 || !has_slot(closure_slot)) {
          add(namer.outside_frame(*code, address, first_registers_ != nullptr ? first_registers_[X86_64::rdi] : 0));
          return shape.frames == 0 ? step_without_record(shape) : step_by_record();
        }
      } else if (const std::optional<FrameShape> shape = shape_at_ends()) {
        add(nullptr);
        return step_without_record(*shape);
      }
    }
    const FrameNamer::Site& site = namer.generated(address, arrival_, evidence());
    if (!site.code) return step_from_unknown();
    if (may_lack_frame_) report(true);
    if (site.lacks_inlined) add(frames.unread("the calls that were inlined into optimized code could not be read"));
    add(site.code->kind == Code::Kind::interpreter && is_in_interpreted_frame() ? interpreted() : site.frame);
    return step_by_record();
  }

  void report(bool is_own) {
    const Mapping* mapping = mapping_at(frame_.instruction());
    if (mapping != nullptr && !mapping->module) code_map.report(*mapping, is_own);
  }

  // For code whose start is not known: its shape, if the instruction shows that it has no frame.
  std::optional<FrameShape> shape_at_ends() {
    std::array<uint8_t, 4> buffer = {};
    const Region code = frame_.interrupted ? sample.heap.read(frame_.pc - 1, buffer) : Region();
    const uint64_t pc = frame_.pc;
    if (code.matches(pc, "\x55\x48") || code.matches(pc, "\xc3") || code.matches(pc - 1, "\x5d\xc2"))
      return FrameShape();
    if (code.matches(pc - 1, "\x55\x48\x89\xe5")) return FrameShape{0, no_register, 8};
    return std::nullopt;
  }

  // WebAssembly's code is outside the heap. Other code has been freed, or is not V8's.
  bool step_from_unknown() {
    const uint64_t marker = word_in(marker_slot);
    if (marker % 2 == 0 && marker >= wasm_marker && marker / 2 <= namer.heap().layout().last_wasm_marker) {
      if (may_lack_frame_) report(true);
      const std::optional<FrameShape> shape = shape_at_ends();
      add(frames.stub("[WebAssembly]"));
      return shape ? step_without_record(*shape) : step_by_record();
    }
    if (has_closure() || namer.heap().has_ended()) {
      add(namer.unread());
      if (const ManagedFrame* function = namer.function_alone(evidence())) add(function);
      return step_by_record();
    }
    report(false);
    add(nullptr);
    return step_by_record(Method::frame_pointer);
  }

  bool step_by_record(Method method = Method::runtime) {
    Frame caller = {0, frame_.fp + 16, 0, method};
    if (frame_.fp < frame_.sp || frame_.fp % 8 != 0 || caller.sp < frame_.fp) {
      stack_.ending = Ending::no_unwind_info;
      return false;
    }
    if (!reader_.read(frame_.fp, caller.fp) || !reader_.read(frame_.fp + 8, caller.pc)) {
      stack_.ending = Ending::stack_unreadable;
      return false;
    }
    frame_ = caller;
    arrival_ = Arrival::called;
    may_lack_frame_ = false;
    registers_ = handler_registers_ = first_registers_ = nullptr;
    return true;
  }

  bool is_return_address(uint64_t address) {
    if (!runtime.owns(address - 1) || mapping_at(address - 1) == nullptr) return false;
    if (const std::optional<uint64_t> offset = code_map.builtin_offset(address))
      return X86_64::follows_call(builtins.at(*offset).code(), *offset);
    const std::shared_ptr<Code> code = namer.codes().at(address - 1);
    return code && code->has_return_to(address);
  }

  // Code that moves arguments leaves the return address at a distance that only its registers tell. It is then the
  // first one above sp, since the frame that it leads to holds none.
  std::optional<Frame> find_return(const FrameShape& shape) {
    constexpr uint64_t longest_search = 64 << 10;
    constexpr int most_candidates = 8;
    Frame caller = {0, frame_.sp + shape.return_slot.value_or(-8) + 8, frame_.fp, Method::code};
    if (shape.return_register != no_register) {
      caller.pc = registers_ != nullptr ? registers_[shape.return_register] : 0;
      if (is_return_address(caller.pc)) return caller;
    } else if (shape.return_slot && reader_.read(caller.sp - 8, caller.pc) && mapping_at(caller.pc - 1) != nullptr) {
      return caller;
    }
    int candidates = 0;
    for (uint64_t at = frame_.sp; at < frame_.fp && at - frame_.sp < longest_search; at += 8) {
      if (!reader_.read(at, caller.pc) || (runtime.owns(caller.pc) && ++candidates > most_candidates)) break;
      caller.sp = at + 8;
      if (is_return_address(caller.pc)) return caller;
    }
    return std::nullopt;
  }

  bool step_without_record(const FrameShape& shape) {
    const std::optional<Frame> caller = find_return(shape);
    if (!caller) {
      add(frames.unread("a builtin had no frame, and its return address was not found"));
      return step_by_record();
    }
    frame_ = *caller;
    arrival_ = Arrival::called_short;
    handler_registers_ = std::exchange(registers_, nullptr);
    return true;
  }

  const uint64_t* registers_;                     // of `frame_`
  const uint64_t* first_registers_ = registers_;  // until a frame record has been passed
  const uint64_t* handler_registers_ = nullptr;   // of its callee, if that was interrupted and had no frame
  Stack& stack_;
  Frame frame_;
  Arrival arrival_;
  bool may_lack_frame_ = true;
  size_t next_pair_ = 0;
  std::array<const Mapping*, 2> mappings_ = {};  // the last that were found
  std::array<uint8_t, 4096> buffer_;
  StackReader reader_{sample.stack, sample.snapshot.stack, buffer_};
};

}  // namespace

std::optional<Frame> Walk::run(const uint64_t* registers, Stack& stack) const {
  return Walker(*this, registers, stack).run_to_native_code();
}

}  // namespace unspool::target::v8

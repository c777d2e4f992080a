// Each kind of code has a list of candidates for its caller, and takes the first that passes the checks in accept().

#include "target/runtimes/hotspot/java_walk.h"

#include <algorithm>

#include "target/runtimes/hotspot/emulator.h"
#include "target/runtimes/hotspot/reading.h"
#include "unwind/frame_view.h"

namespace unspool::target::hotspot {
namespace {

using Kind = Blob::Kind;
using Stop = Emulator::Stop;
using Value = Emulator::Value;

constexpr uint64_t largest_interpreted_frame = 1 << 20;
constexpr unsigned longest_transition = 256;  // in instructions

constexpr const char* frame_unfinished = "a frame was being built or taken down";

class JavaWalk {
 public:
  JavaWalk(Program& program, const RuntimeSample& sample, const uint64_t* registers, Stack& stack)
      : program_(program), sample_(sample), heap_(sample.heap), registers_(registers), stack_(stack) {}

  std::optional<Frame> run() {
    const StackFrame first = stack_.frames.back();
    stack_.frames.pop_back();
    const uint64_t pc = registers_ != nullptr ? registers_[X86_64::pc] : first.pc();
    caller_ = {pc, first.sp, first.fp, first.method, first.is_interrupted()};
    caller_site_ = program_.code().find(heap_, caller_);
    if (caller_site_ == nullptr) {
      frame_ = caller_;
      return end(code_replaced);
    }
    for (; caller_site_ != nullptr; registers_ = nullptr) {
      frame_ = caller_;
      site_ = caller_site_;
      is_cut_ = false;
      if (stack_.frames.size() + 2 > max_frames) return end(nullptr, Ending::depth_limit);

      if (!step()) return is_cut_ ? end(nullptr, Ending::stack_unreadable) : end(frame_unfinished);
    }
    return caller_;
  }

 private:
  // Adds the frame, and finds its caller.
  bool step() {
    if (!frame_.interrupted && frame_.pc == program_.layout().call_stub_return) {
      add(program_.call_stub());
      return by_frame_record(Method::runtime);
    }
    switch (blob().kind) {
      case Kind::interpreter: return step_interpreter();
      case Kind::compiled:
      case Kind::native_wrapper: return step_method();
      case Kind::frameless: add_site(); return by_top_of_stack();
      case Kind::adapter: add_site(); return by_running_ahead();
      case Kind::continuation:
        if (is_return_barrier()) return step_to_carrier();
        break;
      case Kind::stub: break;
    }
    add_site();
    if (frame_.interrupted && frame_.pc == blob().code.start && by_top_of_stack()) return true;
    return (!frame_.interrupted && by_frame_size()) || by_following_code() || by_running_ahead() || by_frame_size() ||
           by_frame_record(Method::frame_pointer);
  }

  // Virtual threads

  // The bottom frame of a virtual thread returns to a stub that follows no call, and that fetches the next frames.
  bool is_return_barrier() { return !frame_.interrupted && !X86_64::follows_call(code(), frame_.pc); }

  // Stack arguments and a ContinuationEntry, whose size is in no table, lie between here and the carrier's frames.
  bool step_to_carrier() {
    constexpr uint64_t longest_search = 1024;
    add(program_.unread(heap_, "a virtual thread keeps its older frames in the Java heap"));
    for (uint64_t sp = frame_.sp + 16; sp - frame_.sp < longest_search && !is_cut_; sp += 8) {
      if (accept(read(sp - 8), sp, read(sp - 16), Method::runtime) &&
          caller_name() == "jdk.internal.vm.Continuation.run")
        return true;
    }
    return false;
  }

  std::string caller_name() {
    if (caller_site_ == nullptr) return "";
    if (caller_site_->blob->kind == Kind::interpreter) {
      const JavaMethod* method = program_.method_at(heap_, field(sample_.stack, caller_.fp - method_slot));
      return method != nullptr ? method->name : "";
    }
    const ManagedFrame* described = program_.describe(heap_, *caller_site_, caller_);
    return described->calls.empty() ? "" : described->calls.front().function;
  }

  // Compiled methods

  bool step_method() {
    if (blob().is_deopt_handler(frame_.pc) && !restore_original_pc()) return false;
    if (is_in_static_call_stub()) {
      add(program_.stub("static call stub"));
      return by_top_of_stack();
    }
    add_site();
    if (site_->has_descriptor) return by_frame_size();
    return (frame_.interrupted && by_prologue_or_epilogue()) || by_popping_temporaries() || by_frame_size() ||
           by_following_code();
  }

  bool restore_original_pc() {
    const Frame original = {read(frame_.sp + blob().original_pc_offset).value_or(0), frame_.sp, frame_.fp,
                            frame_.interrupted ? Method::runtime : frame_.method};
    Site* site = blob().code.contains(original.instruction()) ? program_.code().find(heap_, original) : nullptr;
    if (site == nullptr) return false;
    frame_ = original;
    site_ = site;
    return true;
  }

  // A call to an interpreted method goes through `mov rbx, METHOD; jmp ADAPTER`, after the caller's own code.
  bool is_in_static_call_stub() {
    constexpr char load_method[] = "\x48\xbb";
    constexpr uint64_t load_length = 10;
    return frame_.interrupted && blob().kind == Kind::compiled && frame_.pc >= blob().stubs &&
           (code().matches(frame_.pc, load_method) || code().matches(frame_.pc - load_length, load_method));
  }

  bool by_prologue_or_epilogue() {
    constexpr unsigned longest_epilogue = 8;
    const bool is_in_prologue = frame_.pc < blob().frame_complete;
    Emulator ahead(frame_, registers_, sample_.stack);
    const Stop stop =
        ahead.run(code(), is_in_prologue ? Emulator::Limits{longest_transition, true, blob().frame_complete}
                                         : Emulator::Limits{longest_epilogue});
    if (stop == Stop::goal) return by_whole_frame(ahead);
    // A switch and the jump to an exception's handler keep the frame.
    const bool keeps_frame =
        blob().kind == Kind::compiled && (stop == Stop::indirect_jump || frame_.pc >= blob().stubs);
    return !keeps_frame && by_way_out(ahead, stop);
  }

  // Around the call of a stub, compiled code may keep arguments and registers below its frame.
  bool by_popping_temporaries() {
    constexpr unsigned longest_lead = 8;
    constexpr unsigned longest_restore = 64;
    Emulator ahead(frame_, registers_, sample_.stack);
    ahead.run(code(), {longest_lead, true});
    if (ahead.value(X86_64::sp).value_or(0) <= frame_.sp) return false;
    const Stop stop = ahead.run(code(), {longest_restore, true});
    return stop == Stop::ret ? by_way_out(ahead, stop) : stop != Stop::jump && by_whole_frame(ahead);
  }

  bool by_whole_frame(const Emulator& ahead) {
    const Value sp = ahead.value(X86_64::sp);
    const uint64_t size = blob().frame_size;
    return sp && accept(ahead.load(sp, size - 8), *sp + size, ahead.load(sp, size - 16), Method::code);
  }

  // The interpreter

  bool step_interpreter() {
    if (!program_.read_interpreter(heap_, blob())) return false;
    if (const Transition* transition = program_.transition_at(frame_.instruction()))
      return step_transition(*transition);
    if (frame_.fp == 0 && !frame_.interrupted) frame_.fp = find_native_frame();
    if (!may_be_interpreted_frame(frame_)) return false;

    // A frame that is being built has only the slots above sp, and its method in rbx.
    const auto is_pushed = [&](uint64_t slot) { return frame_.fp - slot >= frame_.sp; };
    const Value address = is_pushed(method_slot) ? read(frame_.fp - method_slot) : live(X86_64::rbx);
    if (is_cut_) return false;
    JavaMethod* method = program_.method_at(heap_, address.value_or(0));
    std::optional<uint32_t> index;
    if (method != nullptr) index = method->is_native || !is_pushed(bytecode_pointer_slot) ? 0 : bytecode_index(*method);
    add(index ? program_.describe_interpreted(heap_, *method, *index)
              : program_.unread(heap_, "an interpreted frame was being built, or its class has been unloaded"));
    return by_interpreted_frame(frame_.fp);
  }

  // The frame's own pointer is that of its last call. The running frame mostly has a newer one in r13.
  std::optional<uint32_t> bytecode_index(const JavaMethod& method) {
    for (const Value pointer : {live(X86_64::r13), read(frame_.fp - bytecode_pointer_slot)}) {
      if (pointer && method.bytecodes.contains(*pointer)) return *pointer - method.bytecodes.start;
    }
    return std::nullopt;
  }

  bool by_interpreted_frame(uint64_t fp) {
    return accept(read(fp + 8), read(fp - sender_sp_slot), read(fp), Method::runtime);
  }

  bool step_transition(const Transition& transition) {
    const bool has_method = transition.kind == Transition::Kind::entry;
    JavaMethod* method = has_method ? program_.method_at(heap_, live(X86_64::rbx).value_or(0)) : nullptr;
    add(method != nullptr ? program_.describe_interpreted(heap_, *method, 0)
                          : program_.describe(heap_, *site_, frame_));
    if (has_method && frame_.pc > transition.frame_start)
      return accept(read(frame_.sp + 8), live(X86_64::r13), read(frame_.sp), Method::code);
    if (transition.kind == Transition::Kind::intrinsic && !frame_.interrupted) return by_top_of_stack();
    return by_running_ahead(transition.frame_start);
  }

  // The kernel does not give a waiting thread's rbp, and native code may never have saved it. Only arguments lie
  // between a native method's sp and its frame.
  uint64_t find_native_frame() {
    constexpr uint64_t longest_search = 512;
    for (uint64_t fp = frame_.sp + bytecode_pointer_slot; fp - frame_.sp < longest_search; fp += 8) {
      const Value address = read(fp - method_slot);
      if (!address) break;
      const JavaMethod* method = program_.method_at(heap_, *address);
      if (method != nullptr && method->is_native && by_interpreted_frame(fp)) return fp;
    }
    return 0;
  }

  static bool may_be_interpreted_frame(const Frame& frame) {
    return frame.fp % 8 == 0 && frame.fp > frame.sp && frame.fp - frame.sp < largest_interpreted_frame;
  }

  // Candidates for any code

  bool by_frame_size() {
    const uint64_t sp = frame_.sp + blob().frame_size;
    return blob().frame_size >= 16 && accept(read(sp - 8), sp, read(sp - 16), Method::runtime);
  }

  bool by_top_of_stack() { return accept(read(frame_.sp), frame_.sp + 8, frame_.fp, Method::runtime); }

  bool by_frame_record(Method method) {
    return may_be_interpreted_frame({0, frame_.sp - 8, frame_.fp}) &&
           accept(read(frame_.fp + 8), frame_.fp + 16, read(frame_.fp), method);
  }

  bool by_following_code() {
    const Row* row = program_.code().row_at(heap_, *site_, frame_);
    if (row == nullptr) return false;
    Registers<X86_64> known;
    for (unsigned reg = 0; registers_ != nullptr && reg < X86_64::register_count; ++reg)
      known.set(reg, registers_[reg]);
    std::array<uint8_t, 8> buffer = {};
    StackReader reader(sample_.stack, {}, buffer);
    Frame caller;
    return FrameView<X86_64, StackReader>(frame_, &known, reader).apply(*row, Method::code, caller) ==
               EvaluationError::none &&
           accept(caller.pc, caller.sp, caller.fp, Method::code);
  }

  bool by_running_ahead(uint64_t goal = 0) {
    Emulator ahead(frame_, registers_, sample_.stack);
    const Stop stop = ahead.run(code(), {longest_transition, true, goal});
    return by_way_out(ahead, stop);
  }

  bool by_way_out(const Emulator& ahead, Stop stop) {
    const Value sp = ahead.value(X86_64::sp);
    const Value fp = ahead.value(X86_64::fp);
    if (stop == Stop::lost || !sp) return false;
    // The interpreter returns by a jump.
    if (blob().kind == Kind::interpreter && accept(ahead.target(), sp, fp, Method::code)) return true;
    const uint64_t sender_sp = ahead.value(X86_64::r13).value_or(0);
    const bool has_sender_sp = stop == Stop::goal || (blob().kind == Kind::adapter && stop == Stop::indirect_jump);
    const bool is_extended = has_sender_sp && sender_sp > *sp && sender_sp - *sp < largest_interpreted_frame;
    // An adapter may also extend an interpreted caller's frame, which is found by rbp alone.
    const uint64_t plain_sp = blob().kind == Kind::adapter ? std::max(*sp + 8, frame_.sp) : *sp + 8;
    // The jump to an exception's handler has the return address in rdx.
    return accept(ahead.load(sp), is_extended ? sender_sp : plain_sp, fp, Method::code) ||
           (stop == Stop::indirect_jump && accept(ahead.value(X86_64::rdx), sp, fp, Method::code));
  }

  // Checks

  bool accept(Value pc, Value sp, Value fp, Method method) {
    if (!pc || !sp || *sp % 8 != 0 || *sp < frame_.sp || (*sp == frame_.sp && !frame_.interrupted)) return false;
    caller_ = {*pc, *sp, fp.value_or(0), method};
    caller_site_ = program_.code().find(heap_, caller_);
    return caller_site_ != nullptr ? may_return_to(*caller_site_) : may_return_to_native_code();
  }

  bool may_return_to(const Site& site) {
    CachedBlob& to = *site.blob;
    if (site.has_descriptor || to.is_deopt_handler(caller_.pc) || to.kind == Kind::continuation) return true;
    if (to.kind == Kind::interpreter || caller_.pc == program_.layout().call_stub_return)
      return may_be_interpreted_frame(caller_) || is_frameless_caller(to);
    // Only calls of stubs lack a descriptor.
    if (to.kind == Kind::compiled && blob().is_method()) return false;
    return X86_64::follows_call(program_.code().code_of(heap_, to), caller_.pc);
  }

  bool is_frameless_caller(const Blob& to) const {
    return to.kind == Kind::interpreter && blob().kind == Kind::stub &&
           program_.transition_at(caller_.instruction()) != nullptr;
  }

  bool may_return_to_native_code() const {
    if (blob().kind != Kind::stub) return false;
    const FileAddress call = sample_.space.file_address(caller_.instruction());
    return call.module != nullptr && X86_64::follows_call(call.code(), call.address + 1);
  }

  // The frame

  CachedBlob& blob() const { return *site_->blob; }
  Region code() const { return program_.code().code_of(heap_, blob()); }
  Value live(unsigned reg) const { return registers_ != nullptr ? Value(registers_[reg]) : Value(); }

  Value read(uint64_t address) {
    const Value word = sample_.stack.read_value<uint64_t>(address);
    is_cut_ |= !word;
    return word;
  }

  void add(const ManagedFrame* managed) {
    const uint64_t address = frame_.instruction();
    if (mapping_ == nullptr || !mapping_->contains(address)) mapping_ = sample_.space.find(address);
    stack_.frames.push_back({address, frame_.sp, mapping_, frame_.method, false, frame_.fp, managed});
    frame_.method = Method::runtime;
  }

  void add_site() { add(program_.describe(heap_, *site_, frame_)); }

  // A walk has at least one frame.
  std::nullopt_t end(const char* reason, Ending ending = Ending::no_unwind_info) {
    if (reason == nullptr && stack_.frames.empty()) reason = "the copy of the stack ends before them";
    if (reason != nullptr) add(program_.unread(heap_, reason));
    stack_.ending = ending;
    return std::nullopt;
  }

  Program& program_;
  const RuntimeSample& sample_;
  Memory& heap_;
  const uint64_t* registers_;  // of the frame, or null
  Stack& stack_;
  const Mapping* mapping_ = nullptr;
  Frame frame_;
  Site* site_ = nullptr;
  Frame caller_;                 // the last candidate
  Site* caller_site_ = nullptr;  // null for native code
  bool is_cut_ = false;          // a word that the frame's step has needed was not copied
};

}  // namespace

std::optional<Frame> walk_java_frames(Program& program, const RuntimeSample& sample, const uint64_t* registers,
                                      Stack& stack) {
  return JavaWalk(program, sample, registers, stack).run();
}

}  // namespace unspool::target::hotspot

#include "audit/verify/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "audit/verify/fault_report.h"
#include "audit/verify/qemu_process.h"
#include "audit/verify/stepped_unwinder.h"
#include "audit/verify/stepper.h"
#include "support/clock.h"
#include "support/failure.h"
#include "support/status_line.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"

namespace unspool::verify {
namespace {

using SharedLayout = std::shared_ptr<const CodeLayout>;

struct Thread {
  std::shared_ptr<SharedLayout> layout;  // one for all the threads of a process
  std::shared_ptr<CallHistory> history;  // likewise
  StackVerifier verifier;
  std::optional<ShadowStack> shadow;  // none while it runs free
  Instruction next = {};              // at the shadow's pc
};

class Verification {
 public:
  Verification(const VerifyOptions& options, Stepper& stepper, binary::FileFinder& finder)
      : options_(options),
        stepper_(stepper),
        code_(finder),
        unwinder_(stepper, options.only_source, options.as_library),
        report_(code_, tables_for(options.only_source)) {}

  void run() {
    while (steps_ < options_.max_steps) {
      const std::optional<Stop> stop = stepper_.wait();
      if (!stop) break;
      if (stop->kind == Stop::Kind::ended) {
        forget(stop->thread);
      } else if (!visit_architecture(stop->registers.machine, [&]<class Arch>(Arch) { follow<Arch>(*stop); })) {
        throw Failure("{} runs a 32-bit program, which is unsupported", options_.command[0]);
      }
    }
    while (!threads_.empty()) forget(threads_.begin()->first);
    elapsed_ns_ = now_ns() - started_ns_;
    status_.clear();
  }

  bool print(std::FILE* out) {
    if (steps_ == 0) throw nothing_stepped();
    const bool checks_sframe = options_.only_source == Method::sframe;
    if (checks_sframe && steps_with_sframe_ == 0 && report_.counts().wrong + report_.counts().cut == 0) {
      throw Failure("none of the code that {} ran has SFrame; build it with -Wa,--gsframe", options_.command[0]);
    }
    report_.print(out);
    const FaultCounts& counts = report_.counts();
    fmt::print(out, "{} instructions at {:.0f} a second: {} wrong, {} cut, {} excused\n", steps_,
               static_cast<double>(steps_) * second / static_cast<double>(elapsed_ns_), counts.wrong, counts.cut,
               counts.excused);
    if (checks_sframe) fmt::print(out, "{} of the stacks had a frame found by SFrame.\n", steps_with_sframe_);
    if (counts.excused != 0) {
      fmt::print(out, "While jumps installed their targets, {} stacks were the target's, and {} were cut.\n",
                 counts.excused - counts.torn, counts.torn);
    }
    if (assumed_callers_) {
      fmt::print(out, "The frames outside {} were compared with the unwinder's own answer at its entry.\n",
                 printable(options_.from));
    }
    if (const uint64_t count = stepper_.unfollowed_count()) {
      fmt::print(out, "QEMU steps one thread. New threads and programs that ran free: {}.\n", count);
    }
    const std::optional<int> status = stepper_.exit_status();
    if (!status) fmt::print(out, "The command had not finished, and was killed.\n");
    if (status.value_or(0) != 0) fmt::print(out, "The command ended with status {}.\n", *status);
    return counts.wrong + counts.cut == 0;
  }

 private:
  template <class Arch>
  void follow(const Stop& stop) {
    const StackFrame now = {stop.registers.pc, stop.registers.registers[Arch::sp], true};
    const bool is_new = stop.kind != Stop::Kind::paused && stop.kind != Stop::Kind::in_handler;
    Thread& thread = is_new ? add_thread<Arch>(stop, now) : threads_.at(stop.thread);
    if (is_new || !thread.shadow || thread.next.flow == Flow::system_call) {
      *thread.layout = code_.read_layout(stepper_, stop.thread, *thread.layout);
    }
    if (!thread.shadow) {
      const std::vector<uint64_t> entries = code_.find_function(**thread.layout, options_.from);
      found_function_ |= !entries.empty();
      if (std::ranges::find(entries, now.pc) == entries.end()) return run_to(entries, thread, stop);
      start_at_entry<Arch>(thread, stop, now);
    } else if (stop.kind == Stop::Kind::in_handler) {
      enter_handler<Arch>(thread, stop, now);
    } else if (!is_new) {
      // A repeated string instruction, a restarted system call or a pending signal: no new instruction is reached.
      if (now == thread.shadow->stack().innermost) return stepper_.step(stop.thread);
      advance<Arch>(thread, stop, now);
    }
    check_stack(thread, stop);
    decode_next<Arch>(thread, stop);
    if (steps_ < options_.max_steps) stepper_.step(stop.thread);
  }

  template <class Arch>
  Thread& add_thread(const Stop& stop, const StackFrame& now) {
    Thread thread = {std::make_shared<SharedLayout>(), std::make_shared<CallHistory>(),
                     StackVerifier([this](const Fault& fault) { report_.add(fault); })};
    const auto found = threads_.find(stop.kind == Stop::Kind::new_program ? stop.thread : stop.parent);
    const Thread* origin = found != threads_.end() ? &found->second : nullptr;
    TrueStack stack = {now};
    if (origin != nullptr && stop.kind != Stop::Kind::new_program) {
      if (stop.kind == Stop::Kind::new_thread) {
        thread.layout = origin->layout;
        thread.history = origin->history;
      } else {
        *thread.layout = *origin->layout;
        *thread.history = *origin->history;
      }
      const bool keeps_stack = origin->shadow && origin->shadow->stack().innermost.sp == now.sp;
      if (keeps_stack) stack.callers = origin->shadow->stack().callers;
    }
    if (options_.from.empty() || (origin != nullptr && origin->shadow)) {
      thread.shadow.emplace(audit::Machine::of<Arch>(), thread.history, stack);
    }
    forget(stop.thread);
    return threads_.emplace(stop.thread, std::move(thread)).first->second;
  }

  void run_to(std::vector<uint64_t> addresses, const Thread& thread, const Stop& stop) {
    if (!stepper_.stops_at_new_mappings()) {
      // Loaders call this for debuggers, whenever their list of libraries changes.
      const std::vector<uint64_t> hooks = code_.find_function(**thread.layout, "_dl_debug_state");
      addresses.insert(addresses.end(), hooks.begin(), hooks.end());
    }
    stepper_.run_to(stop.thread, addresses);
  }

  template <class Arch>
  void enter_handler(Thread& thread, const Stop& stop, const StackFrame& now) {
    const uint64_t return_address = return_address_at_entry<Arch>(stop);
    thread.shadow->enter_handler(stop.interrupted, now.pc, stop.handler_sp.value_or(now.sp), return_address);
    if (stop.handler_sp)
      thread.shadow->advance({.flow = now.pc == return_address ? Flow::ret : Flow::next}, now.pc, now.sp);
  }

  void forget(pid_t id) {
    if (auto thread = threads_.extract(id)) thread.mapped().verifier.finish();
  }

  // The function's return address is known for a fact. The calls before it were not seen, so the whole unwinder's
  // present answer stands in for them.
  template <class Arch>
  void start_at_entry(Thread& thread, const Stop& stop, const StackFrame& now) {
    const auto unrestricted = std::make_unique<SteppedUnwinder>(stepper_, std::nullopt, false);
    const Answer& answer = unrestricted->unwind(stop, (*thread.layout)->space);
    if (answer.ending != Ending::complete) {
      throw Failure("the stack at the entry of {} cannot be unwound ({}); leave out --from to see why", options_.from,
                    describe(answer.ending));
    }
    thread.shadow.emplace(audit::Machine::of<Arch>(), thread.history, TrueStack{now});
    if (answer.frames.size() == 1) return;  // a program's entry point
    thread.shadow->assume(std::span(answer.frames).subspan(2));
    thread.shadow->enter_function(return_address_at_entry<Arch>(stop));
    assumed_callers_ = true;
  }

  template <class Arch>
  void advance(Thread& thread, const Stop& stop, const StackFrame& now) {
    const TrueStack before = thread.shadow->stack();
    const ShadowStack::Move move = thread.shadow->advance(thread.next, now.pc, now.sp);
    if (move == ShadowStack::Move::new_stack) thread.shadow->enter_function(return_address_at_entry<Arch>(stop));
    if (move != ShadowStack::Move::ordinary) thread.verifier.note_transfer(before, thread.shadow->stack());
  }

  void check_stack(Thread& thread, const Stop& stop) {
    const SharedLayout& layout = *thread.layout;
    const Answer& answer = unwinder_.unwind(stop, layout->space);
    if (answer.ending != Ending::complete && !stepper_.is_stopped(stop.thread)) return;
    if (steps_++ == 0) started_ns_ = now_ns();
    if (options_.only_source == Method::sframe && std::ranges::count(answer.methods, Method::sframe) != 0) {
      ++steps_with_sframe_;
    }
    thread.verifier.check(answer, thread.shadow->stack(), {layout, &layout->space});
    if (steps_ % 1024 == 0 && status_.is_due()) {
      status_.show(
          fmt::format("{} instructions: {} wrong, {} cut", steps_, report_.counts().wrong, report_.counts().cut));
    }
  }

  // From memory and not from the file, because code may be generated or patched.
  template <class Arch>
  void decode_next(Thread& thread, const Stop& stop) {
    std::array<uint8_t, 16> bytes;
    const uint64_t pc = stop.registers.pc;
    const Region code = stepper_.memory().read(pc, bytes);
    // Every call and return is known to the decoder, so whatever is not leaves the callers as they are.
    if (!Arch::decode(code, pc, thread.next)) thread.next = {};
  }

  template <class Arch>
  uint64_t return_address_at_entry(const Stop& stop) {
    if constexpr (Arch::call_push_size == 0)
      return Arch::strip_return_address(stop.registers.registers[Arch::return_column]);
    return stepper_.memory().read_value<uint64_t>(stop.registers.registers[Arch::sp]).value_or(0);
  }

  Failure nothing_stepped() const {
    if (options_.from.empty()) return Failure("{} ended before its first instruction", options_.command[0]);
    if (found_function_) return Failure("{} never called {}", options_.command[0], options_.from);
    return Failure("no function is named {} in {} or its libraries; 'nm -C' lists their names", options_.from,
                   options_.command[0]);
  }

  const VerifyOptions& options_;
  Stepper& stepper_;
  CodeMap code_;
  SteppedUnwinder unwinder_;
  FaultReport report_;
  StatusLine status_;
  std::unordered_map<pid_t, Thread> threads_;
  uint64_t steps_ = 0;
  uint64_t steps_with_sframe_ = 0;
  uint64_t started_ns_ = 0;
  uint64_t elapsed_ns_ = 0;
  bool found_function_ = false;
  bool assumed_callers_ = false;
};

}  // namespace

bool verify_command(const VerifyOptions& options, const Warn& warn, std::FILE* out) {
  const std::optional<ForeignProgram> foreign = find_foreign_program(options.command[0], options.sysroot);
  binary::FileFinder finder(options.debug_folders, warn, foreign ? foreign->sysroot : "");
  finder.disable_debuginfod();
  const std::unique_ptr<Stepper> stepper =
      foreign ? start_under_qemu(*foreign, options.command) : start_under_ptrace(options.command);
  const auto verification = std::make_unique<Verification>(options, *stepper, finder);
  verification->run();
  return verification->print(out);
}

}  // namespace unspool::verify

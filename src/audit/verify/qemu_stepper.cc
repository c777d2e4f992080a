// What is odd about QEMU's gdb stub:
//  - Only the thread that reports is stopped, and two that report at once garble the protocol.
//  - A step over a system call runs the next instruction too, and one into a signal's handler runs the first.
//  - A step breaks an exclusive reservation, so a stepped atomic sequence may start again for ever.
//  - A forked child loses the stub and the breakpoints, but would die of its parent's step.

#include <sched.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "audit/verify/qemu_process.h"
#include "audit/verify/stepper.h"
#include "support/failure.h"
#include "support/text.h"
#include "target/live_memory.h"
#include "unwind/arch/emulation.h"

namespace unspool::verify {
namespace {

using target::Snapshot;

// The numbers that every newer architecture shares.
enum class SystemCall : uint64_t {
  rt_sigreturn = 139,
  clone = 220,
  execve = 221,
  execveat = 281,
  none = UINT64_MAX,
};

constexpr uint64_t trap_signal = 5;  // as gdb numbers signals
constexpr unsigned longest_atomic_sequence = 16;
constexpr size_t register_digits = 16;

uint64_t register_in(std::string_view reply, size_t number) {
  std::string_view digits = reply.substr(std::min(number * register_digits, reply.size()), register_digits);
  return __builtin_bswap64(take_number(digits, 16));
}

template <class Arch>
class QemuStepper final : public Stepper {
 public:
  QemuStepper(const ForeignProgram& program, const std::vector<std::string>& command) : qemu_(program, command) {
    qemu_.stub().ask("?");
    if constexpr (has_vector_length<Arch>) vector_register_ = qemu_.stub().find_register("sve-registers.xml", "vg");
    if (read_registers(true)) ready_ = stop_here(Stop::Kind::new_program);
    if (ready_ && !memory_.read_value<uint8_t>(now_.pc)) {
      throw Failure("cannot read the memory of {}: {}; allow ptrace of children here", program.emulator, error_text());
    }
  }

  std::optional<Stop> wait() override {
    if (ready_) return std::exchange(ready_, std::nullopt);
    while (const std::optional<std::string> reply = qemu_.stub().receive()) {
      if (reply->starts_with('W') || reply->starts_with('X')) break;
      const Report report = parse_report(*reply);
      if (!is_followed(report)) {
        qemu_.stub().send(fmt::format("C{:02x}", report.signal));
      } else if (std::optional<Stop> stop = stop_for(report)) {
        return stop;
      }
    }
    unfollowed_count_ += system_call_ == SystemCall::execve || system_call_ == SystemCall::execveat ? 1 : 0;
    exit_status_ = qemu_.finish();
    return std::nullopt;
  }

  void step(pid_t /*thread*/) override {
    is_stepping_ = true;
    if (ready_) return;
    const Instruction next = decode(now_.pc);
    const SystemCall number{now_.registers[Facts::system_call_number]};
    system_call_ = next.flow == Flow::system_call ? number : SystemCall::none;
    is_at_trap_ = next.flow == Flow::trap;
    if (system_call_ != SystemCall::none) after_system_call_ = state_after_system_call(next);
    resume(signal_ == 0 ? ends_of_run(next) : Addresses{}, false);
  }

  void run_to(pid_t thread, std::span<const uint64_t> addresses) override {
    if (std::ranges::find(addresses, now_.pc) != addresses.end()) return step(thread);  // off its breakpoint
    is_stepping_ = false;
    system_call_ = SystemCall::none;
    resume({addresses.begin(), addresses.end()}, true);
  }

  bool stops_at_new_mappings() const override { return false; }
  bool is_stopped(pid_t /*thread*/) override { return !memory_.read(now_.registers[Arch::sp], scratch_).empty(); }
  target::Memory& memory() override { return memory_; }
  std::vector<target::MappingInfo> mappings(pid_t /*thread*/) override { return qemu_.mapped_binaries(); }
  std::optional<int> exit_status() const override { return exit_status_; }
  uint64_t unfollowed_count() const override { return unfollowed_count_; }

 private:
  using Facts = Emulation<Arch>;
  using Addresses = std::set<uint64_t>;

  struct Report {
    uint64_t signal;
    std::string thread;
  };

  static Failure garbled() {
    return Failure(
        "two threads stopped at once, which QEMU's stub cannot serve; use --from with a function that "
        "one thread runs, or verify on {} itself",
        Arch::name);
  }

  static Report parse_report(std::string_view reply) {
    constexpr std::string_view label = "thread:";
    const size_t position = reply.find(label);
    if (!reply.starts_with('T') || position == std::string_view::npos) throw garbled();
    std::string_view signal = reply.substr(1, 2);
    std::string_view thread = reply.substr(position + label.size());
    return {take_number(signal, 16), std::string(take_until(thread, ';'))};
  }

  // Another thread can be sent on with its signal only while ours waits in the kernel, or has ended.
  bool is_followed(const Report& report) {
    if (!is_stepping_ || thread_.empty()) thread_ = report.thread;
    if (report.thread == thread_) return true;
    if (system_call_ == SystemCall::none || report.signal == trap_signal) throw garbled();
    return false;
  }

  std::optional<Stop> stop_for(const Report& report) {
    const Snapshot before = now_;
    const bool was_signalled = signal_ != 0;
    if (!read_registers(!is_stepping_ || system_call_ != SystemCall::none)) return std::nullopt;
    const bool is_ours =
        report.signal == trap_signal && (is_stepping_ ? !is_at_trap_ || was_signalled : breakpoints_.contains(now_.pc));
    signal_ = is_ours ? 0 : report.signal;
    Stop stop = stop_here(Stop::Kind::paused);
    if (is_stepping_ && was_signalled) stop.handler_sp = find_signal_frame(before);
    if (stop.handler_sp) {
      stop.kind = Stop::Kind::in_handler;
      stop.interrupted = {before.pc, before.registers[Arch::sp], true};
    } else if (system_call_ != SystemCall::none && now_.pc != before.pc) {
      unfollowed_count_ += system_call_ == SystemCall::clone ? 1 : 0;
      if (now_.pc != after_system_call_.pc) {
        ready_ = stop;
        stop.registers = after_system_call_;
      }
    }
    return stop;
  }

  Stop stop_here(Stop::Kind kind) const { return {.kind = kind, .thread = qemu_.pid(), .registers = now_}; }

  // False if the program has ended meanwhile. Only a system call can change the vector length.
  bool read_registers(bool with_vector_length) {
    const std::string reply = qemu_.stub().ask("g");
    if (reply.empty() || reply.starts_with('W') || reply.starts_with('X')) return false;
    if (reply.size() < Arch::register_count * register_digits) throw garbled();
    for (unsigned number = 0; number < Arch::register_count; ++number)
      now_.registers[number] = register_in(reply, number);
    now_.pc = now_.registers[Arch::pc];
    if (vector_register_ && with_vector_length) {
      now_.vector_length = register_in(qemu_.stub().ask(fmt::format("p{:x}", *vector_register_)), 0);
    }
    return true;
  }

  // For the stop that the stub leaves out. A breakpoint there would catch other threads too.
  Snapshot state_after_system_call(const Instruction& call) {
    Snapshot after = now_;
    if (system_call_ == SystemCall::rt_sigreturn) {
      for (unsigned number = 0; number < Arch::register_count; ++number) {
        after.registers[number] = saved_register(now_.registers[Arch::sp], number);
      }
    } else {
      after.registers[Arch::pc] += call.length;
      after.known &= ~(uint64_t{1} << Arch::system_call_result);
    }
    after.pc = after.registers[Arch::pc];
    return after;
  }

  // There is none if the signal was ignored. The handler's first instruction may have lowered sp from it.
  std::optional<uint64_t> find_signal_frame(const Snapshot& interrupted) {
    constexpr uint64_t largest_first_step = 4096;
    const uint64_t sp = now_.registers[Arch::sp];
    const uint64_t old_sp = interrupted.registers[Arch::sp];
    for (uint64_t frame = sp; frame <= sp + largest_first_step && frame != old_sp; frame += Arch::stack_alignment) {
      if (saved_register(frame, Arch::pc) == interrupted.pc && saved_register(frame, Arch::sp) == old_sp) return frame;
    }
    return std::nullopt;
  }

  // Where to run to, if the next instruction cannot be stepped.
  Addresses ends_of_run(const Instruction& next) {
    const bool forks =
        system_call_ == SystemCall::clone && (now_.registers[Arch::system_call_result] & CLONE_THREAD) == 0;
    if (forks) return {now_.pc + next.length};
    ++steps_;
    if (!Facts::loads_exclusive(value_at<uint32_t>(now_.pc))) return {};
    // The first try is stepped, so that each of its instructions is checked.
    const bool is_retry = now_.pc == last_exclusive_.pc && steps_ - last_exclusive_.step <= 2 * longest_atomic_sequence;
    last_exclusive_ = {is_retry ? 0 : now_.pc, steps_};
    return is_retry ? exits_of_atomic_sequence<Arch>(memory_, now_.pc) : Addresses{};
  }

  void resume(const Addresses& breakpoints, bool runs_free) {
    for (const uint64_t address : breakpoints_) {
      if (!breakpoints.contains(address)) qemu_.stub().ask(fmt::format("z0,{:x},4", address));
    }
    for (const uint64_t address : breakpoints) {
      if (!breakpoints_.contains(address)) qemu_.stub().ask(fmt::format("Z0,{:x},4", address));
    }
    breakpoints_ = breakpoints;
    const bool runs = runs_free || !breakpoints.empty();
    if (signal_ == 0) return qemu_.stub().send(runs ? "c" : "s");
    qemu_.stub().send(fmt::format("vCont;{}{:02x}:{}", runs ? 'C' : 'S', signal_, thread_));
  }

  Instruction decode(uint64_t address) {
    Instruction instruction;
    const Region code = memory_.read(address, scratch_);
    if (!Arch::decode(code, address, instruction)) instruction.reset(Arch::instruction_alignment);
    return instruction;
  }

  uint64_t saved_register(uint64_t signal_frame, unsigned number) {
    return value_at<uint64_t>(signal_frame + Arch::signal_context_offset + Arch::context_offsets[number]);
  }

  template <class Value>
  Value value_at(uint64_t address) {
    return memory_.read_value<Value>(address).value_or(0);
  }

  struct ExclusiveLoad {
    uint64_t pc = 0;
    uint64_t step = 0;
  };

  QemuProcess qemu_;
  target::LiveMemory memory_{qemu_.pid()};
  std::optional<uint64_t> vector_register_;
  std::string thread_;  // as the stub names it
  Snapshot now_ = {.machine = Arch::elf_machine, .known = (uint64_t{1} << Arch::register_count) - 1};
  uint64_t signal_ = 0;        // to deliver when it is next resumed
  std::optional<Stop> ready_;  // its next stop, if that needs no waiting
  Addresses breakpoints_;
  std::array<uint8_t, 4> scratch_;

  // How it was last resumed.
  bool is_stepping_ = false;
  bool is_at_trap_ = false;
  SystemCall system_call_ = SystemCall::none;
  Snapshot after_system_call_;

  uint64_t steps_ = 0;
  ExclusiveLoad last_exclusive_;
  uint64_t unfollowed_count_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace

std::unique_ptr<Stepper> start_under_qemu(const ForeignProgram& program, const std::vector<std::string>& command) {
  std::unique_ptr<Stepper> stepper;
  visit_architecture(program.machine, [&]<class Arch>(Arch) {
    if constexpr (Emulated<Arch>) stepper = std::make_unique<QemuStepper<Arch>>(program, command);
  });
  return stepper;
}

}  // namespace unspool::verify

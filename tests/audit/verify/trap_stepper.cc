// Preloaded into a program, this steps it by the trap flag from the entry of __libc_start_main, and judges libunspool
// from the SIGTRAP handler at every instruction. It prints its counts as the program exits, and each fault before that.
// The program may be inside malloc or stdio at any step, so the handler uses neither. vfork and exec are not followed.

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <string>

#include "audit/verify/comparison.h"
#include "unwind/arch/x86_64/traits.h"

// The program comes here at its start and for each of its signals. The trap that follows turns stepping on.
asm(R"(
  .text
  .globl __libc_start_main
  .type __libc_start_main, @function
__libc_start_main:
program_gate:
  int3
handler_gate:
  int3
)");
extern "C" [[gnu::visibility("hidden")]] const char program_gate[], handler_gate[];

namespace unspool::test {
namespace {

using namespace verify;

constexpr greg_t trap_flag = 0x100;
constexpr uint64_t trap_bit = uint64_t{1} << (SIGTRAP - 1);
constexpr uint64_t most_shown = 10;
constexpr size_t arena_size = size_t{1} << 32;

struct KernelAction {
  uint64_t handler;
  uint64_t flags;
  uint64_t restorer;
  uint64_t mask;
};

// Handlers take turns, because the level of caching is the whole process's.
std::atomic_flag busy;
char* arena = nullptr;
uint64_t real_start_main = 0;
std::array<KernelAction, NSIG> actions;
uint64_t steps = 0;
std::array<uint64_t, 5> verdicts;

void say(const std::string& text) { syscall(SYS_write, STDERR_FILENO, text.data(), text.size()); }

std::string number(uint64_t value, int base = 10) {
  std::array<char, 24> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, base).ptr};
}

std::string place(uint64_t pc) {
  dl_find_object module;
  if (_dl_find_object(reinterpret_cast<void*>(pc), &module) != 0) return number(pc, 16);
  return std::string(module.dlfo_link_map->l_name) + "+0x" + number(pc - module.dlfo_link_map->l_addr, 16);
}

void show(const std::string& label, const Answer& answer) {
  std::string text = label + " (" + describe(answer.ending) + "):";
  for (const StackFrame& frame : answer.frames) text += " " + place(frame.pc);
  say(text + "\n");
}

void count(const Fault& fault) {
  if (++verdicts.at(static_cast<size_t>(fault.verdict)) <= most_shown && !fault.is_excused())
    show("fault", fault.answer);
}

void print_counts() {
  const auto of = [](Verdict verdict) { return verdicts.at(static_cast<size_t>(verdict)); };
  say(number(steps) + " instructions: " + number(of(Verdict::wrong)) + " wrong, " + number(of(Verdict::cut)) +
      " cut, " + number(of(Verdict::early) + of(Verdict::torn)) + " excused\n");
}

class SteppedThread {
 public:
  explicit SteppedThread(const StackFrame& start)
      : shadow_(audit::Machine::of<X86_64>(), std::make_shared<CallHistory>(), {start}), verifier_(count) {}

  void start_program() { shadow_.enter_function(word_at(shadow_.stack().innermost.sp)); }

  void enter_handler(const StackFrame& now, const ucontext_t& saved) {
    const StackFrame interrupted = position_in(saved);
    if (interrupted != shadow_.stack().innermost) catch_up(interrupted);
    shadow_.enter_handler(interrupted, now.pc, now.sp, word_at(now.sp));
  }

  // The processor does not trap after a system call, so the instruction that follows one has run too.
  void catch_up(const StackFrame& now) {
    if (next_.flow == Flow::system_call) {
      advance(after_system_call_);
      if (now == after_system_call_) return;
      decode(after_system_call_.pc);
    }
    advance(now);
  }

  // Judges this instruction and, if it is a system call that would get in the way of stepping, does its work.
  void visit(ucontext_t& context) {
    greg_t* registers = context.uc_mcontext.gregs;
    judge(context);
    const StackFrame now = position_in(context);
    decode(now.pc);
    if (next_.flow != Flow::system_call) return;
    after_system_call_ = {now.pc + next_.length, now.sp, true};
    if (registers[REG_RAX] == SYS_rt_sigreturn)
      after_system_call_ = position_in(*reinterpret_cast<ucontext_t*>(now.sp));
    if (registers[REG_RAX] == SYS_exit || registers[REG_RAX] == SYS_exit_group) verifier_.finish();
    if (registers[REG_RAX] == SYS_exit_group) print_counts();
    if (registers[REG_RAX] != SYS_rt_sigprocmask && registers[REG_RAX] != SYS_rt_sigaction) return;
    registers[REG_RAX] = registers[REG_RAX] == SYS_rt_sigprocmask ? change_mask(context) : change_action(registers);
    registers[REG_RIP] += next_.length;
    advance(after_system_call_);
    visit(context);
  }

  bool is_at(const StackFrame& now) const { return now == shadow_.stack().innermost; }

  static StackFrame position_in(const ucontext_t& context) {
    const greg_t* registers = context.uc_mcontext.gregs;
    return {static_cast<uint64_t>(registers[REG_RIP]), static_cast<uint64_t>(registers[REG_RSP]), true};
  }

 private:
  // The decoder reads no more bytes than the instruction has.
  void decode(uint64_t pc) {
    if (pc == 0 || !X86_64::decode({reinterpret_cast<const uint8_t*>(pc - 8), 24, pc - 8}, pc, next_)) next_ = {};
  }

  void advance(const StackFrame& now) {
    const TrueStack before = shadow_.stack();
    const ShadowStack::Move move = shadow_.advance(next_, now.pc, now.sp);
    if (move == ShadowStack::Move::new_stack) shadow_.enter_function(word_at(now.sp));
    if (move != ShadowStack::Move::ordinary) verifier_.note_transfer(before, shadow_.stack());
  }

  // The truth judges one answer, and the three others must be the same.
  void judge(const ucontext_t& context) {
    ++steps;
    walk(context, UNSPOOL_CACHE_ALL, cached_);
    bool all_agree = has_same_addresses(context);
    walk(context, UNSPOOL_CACHE_NONE, uncached_);
    all_agree &=
        has_same_addresses(context) && cached_.frames == uncached_.frames && cached_.ending == uncached_.ending;
    if (!all_agree) {
      count({Verdict::wrong, cached_, shadow_.stack()});
      if (verdicts[static_cast<size_t>(Verdict::wrong)] <= most_shown) show("without the cache", uncached_);
    }
    verifier_.check(cached_, shadow_.stack(), nullptr);
  }

  static void walk(const ucontext_t& context, unspool_caching caching, Answer& answer) {
    const auto add = [](const unspool_frame* frame, void* frames) {
      static_cast<std::vector<StackFrame>*>(frames)->push_back(
          {reinterpret_cast<uint64_t>(frame->pc), reinterpret_cast<uint64_t>(frame->sp), frame->interrupted != 0});
      return 0;
    };
    unspool_set_caching(caching);
    answer.frames.clear();
    answer.ending = static_cast<Ending>(unspool_walk(&context, add, &answer.frames));
  }

  bool has_same_addresses(const ucontext_t& context) {
    const int depth = unspool_backtrace_from(&context, addresses_.data(), static_cast<int>(addresses_.size()));
    return std::ranges::equal(
        std::span(addresses_).first(depth), cached_.frames,
        [](void* pc, const StackFrame& frame) { return reinterpret_cast<uint64_t>(pc) == frame.pc; });
  }

  // A trap while SIGTRAP is blocked would kill the program.
  static greg_t change_mask(ucontext_t& context) {
    const greg_t* registers = context.uc_mcontext.gregs;
    auto& mask = context.uc_sigmask.__val[0];
    const uint64_t old = mask;
    if (registers[REG_RSI] != 0) {
      const uint64_t given = word_at(registers[REG_RSI]);
      const auto how = static_cast<int>(registers[REG_RDI]);
      mask = (how == SIG_BLOCK ? old | given : (how == SIG_UNBLOCK ? old & ~given : given)) & ~trap_bit;
    }
    if (registers[REG_RDX] != 0) std::memcpy(reinterpret_cast<void*>(registers[REG_RDX]), &old, sizeof old);
    return 0;
  }

  // The kernel clears the trap flag for a handler, so each is entered through the gate.
  static greg_t change_action(const greg_t* registers) {
    KernelAction& known = actions.at(registers[REG_RDI]);
    const KernelAction old = known;
    if (registers[REG_RSI] != 0) {
      KernelAction action = known = *reinterpret_cast<const KernelAction*>(registers[REG_RSI]);
      if (action.handler > 1) action.handler = reinterpret_cast<uint64_t>(handler_gate);
      action.mask &= ~trap_bit;
      if (syscall(SYS_rt_sigaction, registers[REG_RDI], &action, nullptr, sizeof action.mask) != 0) return -errno;
    }
    if (registers[REG_RDX] != 0) *reinterpret_cast<KernelAction*>(registers[REG_RDX]) = old;
    return 0;
  }

  ShadowStack shadow_;
  StackVerifier verifier_;
  Instruction next_ = {};
  StackFrame after_system_call_;
  Answer cached_;
  Answer uncached_;
  std::array<void*, 1024> addresses_;
};

[[gnu::tls_model("initial-exec")]] thread_local SteppedThread* this_thread = nullptr;

void on_trap(int /*signal*/, siginfo_t* /*cause*/, void* saved) {
  while (busy.test_and_set(std::memory_order_acquire)) sched_yield();
  auto& context = *static_cast<ucontext_t*>(saved);
  greg_t* registers = context.uc_mcontext.gregs;
  const auto* const gate = reinterpret_cast<const char*>(registers[REG_RIP] - 1);
  if (gate == program_gate) registers[REG_RIP] = static_cast<greg_t>(real_start_main);
  if (gate == handler_gate) registers[REG_RIP] = static_cast<greg_t>(actions.at(registers[REG_RDI]).handler);
  registers[REG_EFL] |= trap_flag;

  const StackFrame now = SteppedThread::position_in(context);
  const bool repeats = this_thread != nullptr && this_thread->is_at(now);
  if (this_thread == nullptr) {
    this_thread = new SteppedThread(now);
    if (gate == program_gate) this_thread->start_program();
  } else if (gate == handler_gate) {
    this_thread->enter_handler(now, *reinterpret_cast<const ucontext_t*>(registers[REG_RDX]));
  } else if (!repeats) {
    this_thread->catch_up(now);
  }
  if (!repeats) this_thread->visit(context);
  busy.clear(std::memory_order_release);
}

[[gnu::constructor]] void install() {
  arena = static_cast<char*>(
      mmap(nullptr, arena_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  real_start_main = reinterpret_cast<uint64_t>(dlsym(RTLD_NEXT, "__libc_start_main"));
  struct sigaction action = {};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(SIGTRAP, &action, nullptr);
}

}  // namespace
}  // namespace unspool::test

// These are private to this library.
void* operator new(size_t size) {
  return std::exchange(unspool::test::arena, unspool::test::arena + (size + 15) / 16 * 16);
}
void operator delete(void* /*memory*/) noexcept {}
void operator delete(void* /*memory*/, size_t /*size*/) noexcept {}

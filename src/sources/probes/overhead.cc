#include "sources/probes/overhead.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "sources/probes/probe_roles.h"
#include "support/clock.h"
#include "support/failure.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::probes {
namespace {

// The first is a plain instruction and a return, and the others are each a jump. The numbers keep them from being
// merged.
template <int Number>
[[gnu::noinline]] int plain() {
  int result = Number;
  asm volatile("" : "+r"(result));
  return result;
}

template <int Number>
[[gnu::noinline]] int jumping() {
  return plain<Number>();
}

uint64_t time_calls(int (*function)(), Prober& prober) {
  asm("" : "+r"(function));  // so that it is called as it is, and not as a clone
  constexpr int calls = 8;
  uint64_t least_ns = UINT64_MAX;
  for (int round = 0; round < 8; ++round) {
    const uint64_t start_ns = now_ns();
    for (int call = 0; call < calls; ++call) function();
    least_ns = std::min(least_ns, (now_ns() - start_ns) / calls);
    std::vector<Event> discarded;
    prober.drain(discarded);
  }
  return least_ns;
}

// The kernel acts out jumps, calls and pushes, and single-steps a copy of any other instruction, which takes a second
// trap.
bool is_emulated(const Probe& probe) {
  const uint64_t address = probe.address - probe.module->bias;
  Instruction instruction;
  if (!HostArch::decode(probe.module->binary().image().code_at(address), address, instruction)) return false;
  const bool is_push =
      instruction.length <= 2 && std::ranges::any_of(instruction.effects(), [](const Operation& operation) {
        return operation.kind == Operation::Kind::store && operation.base == HostArch::sp;
      });
  return instruction.flow == Flow::jump || instruction.flow == Flow::call || instruction.is_branch() ||
         (has_link_register<HostArch> ? instruction.flow == Flow::ret : is_push);
}

}  // namespace

ProbeCosts::ProbeCosts(Prober& prober) {
  target::ModuleStore store;
  const ProcessCode code(getpid(), store);
  const auto probe_at = [&](int (*function)(), uint32_t roles) {
    const auto address = reinterpret_cast<uint64_t>(function);
    const auto module =
        std::ranges::find_if(code.modules(), [&](const LoadedModule& own) { return own.holds(address - own.bias); });
    if (module == code.modules().end()) throw Failure("cannot read unspool's own program");
    return Probe{&*module, address, calibration_function, roles};
  };
  prober.place(getpid(), std::array{probe_at(plain<0>, role_exit), probe_at(jumping<1>, role_exit),
                                    probe_at(jumping<2>, role_entry)});
  stepped_ns_ = time_calls(plain<0>, prober);
  emulated_ns_ = time_calls(jumping<1>, prober);
  stack_copy_ns_ = std::max(time_calls(jumping<2>, prober), emulated_ns_) - emulated_ns_;
  prober.remove_process(getpid());
}

uint64_t ProbeCosts::per_call_ns(std::span<const Probe> probes) const {
  uint64_t entry_ns = 0;
  uint64_t exit_ns = 0;
  for (const Probe& probe : probes) {
    const uint64_t hit_ns = is_emulated(probe) ? emulated_ns_ : stepped_ns_;
    if ((probe.roles & role_entry) != 0) entry_ns = std::max(entry_ns, hit_ns + stack_copy_ns_);
    const uint64_t own_ns = (probe.roles & role_entry) != 0 ? 0 : hit_ns;
    if ((probe.roles & role_exit) != 0) exit_ns = std::max(exit_ns, own_ns);
    if ((probe.roles & role_tail_call) != 0) exit_ns = std::max(exit_ns, own_ns + stepped_ns_);
  }
  return entry_ns + exit_ns;
}

}  // namespace unspool::sources::probes

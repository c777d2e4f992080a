#include "target/runtimes/hotspot/nearest_scope.h"

#include "unwind/arch/x86_64/traits.h"

namespace unspool::target::hotspot {
namespace {

// An uncommon trap, or a stub that allocates or throws, is called with the scope of the branch that leads to it. A call
// of a method has its own, and may be on a path that never runs.
const Scopes::Descriptor* scope_of_slow_path(CodeCache& cache, Memory& memory, CachedBlob& blob, uint64_t at) {
  constexpr int longest_lead = 16;
  const Region code = cache.code_of(memory, blob);
  Instruction instruction;
  for (int count = 0; count < longest_lead && X86_64::decode(code, at, instruction); ++count) {
    at += instruction.length;
    if (instruction.flow == Flow::next) continue;
    const Scopes::Descriptor* descriptor = blob.scopes.first_from(at - code.address);
    if (instruction.flow != Flow::call || descriptor == nullptr || descriptor->code_offset != at - code.address) break;
    const Site* callee = cache.find(memory, {.pc = instruction.target, .interrupted = true});
    const bool is_slow_path = callee != nullptr && callee->blob->kind == Blob::Kind::stub &&
                              callee->blob->name.find("resolve") == std::string::npos;
    return is_slow_path ? descriptor : nullptr;
  }
  return nullptr;
}

}  // namespace

const Scopes::Descriptor* find_nearest_scope(CodeCache& cache, Memory& memory, CachedBlob& blob, uint64_t pc) {
  constexpr int longest_search = 256;
  const Region code = cache.code_of(memory, blob);
  const auto first_after = [&](uint64_t at) { return blob.scopes.first_from(at + 1 - blob.code.start); };
  const Scopes::Descriptor* next = first_after(pc);
  Instruction instruction;
  for (int count = 0; count < longest_search && X86_64::decode(code, pc, instruction); ++count) {
    pc += instruction.length;
    if (next != nullptr && next->code_offset <= pc - code.address) break;
    if (instruction.is_branch()) {
      if (const Scopes::Descriptor* slow = scope_of_slow_path(cache, memory, blob, instruction.target)) return slow;
    } else if (instruction.flow == Flow::jump && code.contains(instruction.target)) {
      pc = instruction.target;
      next = first_after(pc);
    } else if (instruction.flow == Flow::ret || instruction.flow == Flow::jump) {
      return nullptr;
    }
  }
  return next;
}

}  // namespace unspool::target::hotspot

#include "target/runtimes/go/code.h"

#include <utility>

#include "target/direct_call.h"
#include "unwind/arch/architectures.h"

namespace unspool::target::go {
namespace {

bool decode(const Code& code, const Region& bytes, uint64_t address, Instruction& instruction) {
  bool is_known = false;
  visit_architecture(code.binary->machine(),
                     [&]<class Arch>(Arch) { is_known = Arch::decode(bytes, address, instruction); });
  return is_known;
}

// A closure starts with its function's address. One that captures nothing is a constant.
uint64_t function_loaded_by(const Code& code, const Instruction& instruction) {
  for (const Operation& operation : instruction.effects()) {
    if (operation.kind != Operation::Kind::set || operation.base != no_register) continue;
    uint64_t linked = operation.offset - code.bias;
    if (!code.table().find(linked)) code.binary->image().bytes_from(linked).read(linked, linked);
    const std::optional<binary::go::Function> function = code.table().find(linked);
    if (function && function->start == linked) return linked + code.bias;
  }
  return 0;
}

}  // namespace

std::optional<Code> Code::at(const Mapping* mapping, uint64_t address) {
  const binary::Binary* binary = mapping != nullptr && mapping->module ? mapping->module->binary.get() : nullptr;
  if (binary == nullptr || binary->go_table() == nullptr) return std::nullopt;
  const std::optional<uint64_t> linked = binary->code_address(mapping->offset_of(address));
  return linked ? Code{.binary = binary, .bias = address - *linked}.sibling_at(address) : std::nullopt;
}

std::optional<Code> Code::sibling_at(uint64_t address) const {
  const std::optional<binary::go::Function> found = table().find(address - bias);
  return found ? std::optional(Code{binary, *found, bias}) : std::nullopt;
}

std::optional<Code> Code::sibling(uint32_t index) const {
  const std::optional<binary::go::Function> found = table().function(index);
  return found ? std::optional(Code{binary, *found, bias}) : std::nullopt;
}

Region Code::instructions() const {
  const Region segment = binary->image().code_at(function.start);
  return segment.moved_to(segment.address + bias);
}

std::optional<binary::go::FrameLayout> Code::layout(uint64_t pc, bool interrupted) const {
  return find_layout(table(), function, binary->machine(), binary->image().code_at(function.start),
                     {.pc = pc - bias, .interrupted = interrupted});
}

std::optional<Code> Code::callee_before(uint64_t return_address) const {
  std::optional<uint64_t> target;
  visit_architecture(binary->machine(),
                     [&]<class Arch>(Arch) { target = target_of_call_before<Arch>(instructions(), return_address); });
  const std::optional<Code> callee = target ? sibling_at(*target) : std::nullopt;
  return callee && callee->start() == target ? callee : std::nullopt;
}

bool Code::leads_to(const Code& other) const {
  constexpr int longest_stub = 8;
  if (start() == other.start()) return true;
  const Region bytes = instructions();
  Instruction instruction;
  uint64_t at = start();
  for (int count = 0; count < longest_stub && decode(*this, bytes, at, instruction); ++count) {
    if (instruction.flow != Flow::next) return instruction.flow == Flow::jump && instruction.target == other.start();
    at += instruction.length;
  }
  return false;
}

bool Code::returns_to(uint64_t address) const {
  const std::optional<Code> callee = callee_before(address);
  return callee && callee->leads_to(*this);
}

std::vector<Code::Call> Code::calls_to(const Code& callee) const {
  std::vector<Call> calls;
  const Region bytes = instructions();
  uint64_t argument = 0;
  Instruction instruction;
  for (uint64_t at = start(); at < end(); at += instruction.length) {
    if (!decode(*this, bytes, at, instruction)) return {};
    if (const uint64_t loaded = function_loaded_by(*this, instruction)) argument = loaded;
    if (instruction.flow == Flow::call && callee.returns_to(at + instruction.length))
      calls.push_back({at + instruction.length, std::exchange(argument, 0)});
  }
  return calls;
}

}  // namespace unspool::target::go

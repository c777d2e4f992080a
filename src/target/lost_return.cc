#include "target/lost_return.h"

#include <algorithm>
#include <map>
#include <set>

#include "binary/flow/code_shapes.h"
#include "binary/plt.h"
#include "target/direct_call.h"
#include "unwind/arch/architectures.h"
#include "unwind/step.h"

namespace unspool::target {
namespace {

constexpr uint64_t call_length = direct_call_length<HostArch>;
constexpr size_t most_calls = 4096;  // from one module
constexpr size_t most_indexes = 1024;

std::optional<uint64_t> function_start(const FileAddress& at) {
  return at.module != nullptr ? at.binary().function_start(at.address) : std::nullopt;
}

std::vector<std::pair<uint64_t, uint64_t>> list_direct_calls(const binary::Binary& binary) {
  std::vector<std::pair<uint64_t, uint64_t>> calls;
  for (const binary::CodeSegment& segment : binary.code_segments()) {
    const Region code = binary.image().code_at(segment.address);
    for (uint64_t at = code.address; code.contains(at); at += HostArch::instruction_alignment) {
      if (HostArch::elf_machine == EM_X86_64 && !code.matches(at, "\xe8")) continue;
      const std::optional<uint64_t> target = target_of_call_before<HostArch>(code, at + call_length);
      if (target && code.contains(*target)) calls.emplace_back(*target, at + call_length);
    }
  }
  std::ranges::sort(calls);
  return calls;
}

// How well a caller's own return address bears it out.
enum class Fit : uint8_t { none, possible, called_directly };

Fit fit_of(const AddressSpace& space, RemoteCode& code, Memory& memory, const Frame& caller, uint64_t function) {
  Row row;
  if (code.find_row(caller.instruction(), row).error != TableError::none) return Fit::none;
  StackReader stack(memory, {}, {});
  const Step step =
      Callee<HostArch, StackReader, RemoteCode>{caller, nullptr, stack, code, 0}.by_row(row, Method::dwarf);
  if (step.ended_with(Ending::bad_return_address) && is_probe_trampoline(space, step.caller.pc)) return Fit::possible;
  if (!step.found()) return Fit::none;
  const Region calling = code.locate(step.caller.instruction()).instructions;
  const std::optional<uint64_t> target = target_of_call_before<HostArch>(calling, step.caller.pc);
  if (!target || flow::is_plt_stub<HostArch>(calling, *target)) return Fit::possible;
  const FileAddress called = space.file_address(*target);
  return called.module == space.file_address(caller.pc).module && called.address == function ? Fit::called_directly
                                                                                             : Fit::none;
}

}  // namespace

bool is_probe_trampoline(const AddressSpace& space, uint64_t return_address) {
  constexpr uint64_t page_size = 4096;
  return return_address != 0 && return_address % page_size == 0 && space.file_address(return_address).module == nullptr;
}

LostReturns::CallIndex& LostReturns::index_of(const Module& module) {
  const auto [entry, is_new] = indexes_.try_emplace(module.index);
  if (!is_new) return entry->second;
  for (const binary::FunctionSymbol& symbol : binary::read_function_symbols(*module.binary)) {
    if (!symbol.is_local) entry->second.exports.emplace(symbol.start, symbol.name);
  }
  for (const binary::Symbol& stub : binary::find_plt_stubs(*module.binary, binary::SymbolTable(*module.binary)))
    entry->second.stubs.emplace(stub.name, stub.start);
  return entry->second;
}

// The return addresses of its calls to the function, or to a stub for one of that function's names.
std::vector<uint64_t> LostReturns::calls_in(const Module& module, const FileAddress& function) {
  CallIndex& index = index_of(module);
  std::set<uint64_t> targets;
  if (&module == function.module) targets.insert(function.address);
  for (auto [name, end] = index_of(*function.module).exports.equal_range(function.address); name != end; ++name) {
    for (auto [stub, last] = index.stubs.equal_range(name->second); stub != last; ++stub) targets.insert(stub->second);
  }
  std::vector<uint64_t> returns;
  for (const uint64_t target : targets) {
    if (!index.calls) index.calls = list_direct_calls(*module.binary);
    auto call = std::ranges::lower_bound(*index.calls, std::pair(target, uint64_t{0}));
    for (; call != index.calls->end() && call->first == target && returns.size() <= most_calls; ++call)
      returns.push_back(call->second);
  }
  return returns;
}

std::optional<LostReturns::Caller> LostReturns::find_caller(const AddressSpace& space, RemoteCode& code, Memory& memory,
                                                            const StackFrame& callee, Frame caller) {
  const FileAddress at = space.file_address(callee.address);
  const std::optional<uint64_t> start = function_start(at);
  if (!start || at.binary().machine() != HostArch::elf_machine) return std::nullopt;
  if (indexes_.size() > most_indexes + space.mappings().size()) indexes_.clear();
  std::map<Fit, std::map<uint64_t, std::vector<uint64_t>>> fitting;  // return addresses, by their function
  for (const Mapping& mapping : space.mappings()) {
    const std::optional<uint64_t> bias = mapping.load_bias();
    if (!bias) continue;
    const std::vector<uint64_t> calls = calls_in(*mapping.module, {at.module, *start});
    if (calls.size() > most_calls) return std::nullopt;
    for (const uint64_t call : calls) {
      caller.pc = call + *bias;
      const std::optional<uint64_t> function = mapping.module->binary->function_start(call - 1);
      if (function && mapping.contains(caller.instruction()))
        fitting[fit_of(space, code, memory, caller, *function)][*function + *bias].push_back(caller.pc);
    }
  }
  fitting.erase(Fit::none);
  if (fitting.empty() || fitting.rbegin()->second.size() != 1) return std::nullopt;
  const auto& [function, returns] = *fitting.rbegin()->second.begin();
  caller.pc = returns[0];
  caller.method = fitting.contains(Fit::called_directly) ? Method::code : Method::frame_pointer;
  return Caller{caller, returns.size() > 1 ? std::optional(function) : std::nullopt};
}

}  // namespace unspool::target

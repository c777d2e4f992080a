#include "target/tail_callers.h"

#include <algorithm>
#include <array>

#include "target/direct_call.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {
namespace {

bool is_in_plt(const binary::Binary& binary, uint64_t address) {
  return std::ranges::any_of(std::array{".plt", ".plt.got", ".plt.sec", ".iplt"}, [&](const char* name) {
    const Elf64_Shdr section = binary.sections().find(name).header;
    return address - section.sh_addr < section.sh_size;
  });
}

std::optional<uint64_t> find_tail_caller(const AddressSpace& space, const StackFrame& callee,
                                         const StackFrame& caller) {
  const FileAddress call = space.file_address(caller.address);
  if (caller.is_interrupted() || call.module == nullptr || call.binary().machine() != HostArch::elf_machine) return {};
  const std::optional<uint64_t> target = target_of_call_before<HostArch>(call.code(), call.address + 1);
  if (!target || call.binary().function_start(*target) != target || is_in_plt(call.binary(), *target)) return {};
  const FileAddress running = space.file_address(callee.address);
  if (running.module == call.module && call.binary().function_start(running.address).value_or(*target) == *target)
    return {};
  return caller.address - call.address + *target;
}

}  // namespace

void add_tail_callers(const AddressSpace& space, Stack& stack) {
  constexpr size_t most_frames = 8;
  for (size_t i = std::min(stack.frames.size(), most_frames); i-- > 1;) {
    if (const std::optional<uint64_t> start = find_tail_caller(space, stack.frames[i - 1], stack.frames[i])) {
      stack.frames.insert(stack.frames.begin() + static_cast<ptrdiff_t>(i),
                          {*start, stack.frames[i].sp, space.find(*start), Method::code, stack.frames[i].is_late});
    }
  }
}

}  // namespace unspool::target

#include "target/lost_frame_pointer.h"

#include "binary/flow/frame_pointer_offset.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {
namespace {

constexpr uint64_t fp_bit = uint64_t{1} << HostArch::fp;
constexpr uint64_t word_size = sizeof(uint64_t);

// Code in a process, by its link-time address.
struct LinkedCode {
  binary::Binary* binary = nullptr;
  uint64_t address = 0;
};

LinkedCode find_code(const AddressSpace& space, uint64_t address) {
  const Mapping* mapping = space.find(address);
  if (mapping == nullptr || mapping->module == nullptr || !mapping->module->binary) return {};
  binary::Binary* binary = mapping->module->binary.get();
  const std::optional<uint64_t> linked = binary->code_address(mapping->offset_of(address));
  return linked ? LinkedCode{binary, *linked} : LinkedCode();
}

// The instruction before a return address, if it is a call; its target is then 0 unless it is direct.
std::optional<LinkedCode> find_callee(const AddressSpace& space, uint64_t return_address) {
  constexpr uint64_t direct_call_length = HostArch::instruction_alignment == 1 ? 5 : 4;
  const auto [binary, last_byte] = find_code(space, return_address - 1);
  if (binary == nullptr) return std::nullopt;
  const Region code = binary->image().code_at(last_byte);
  if (!HostArch::follows_call(code, last_byte + 1)) return std::nullopt;
  Instruction call;
  const bool is_direct = HostArch::decode(code, last_byte + 1 - direct_call_length, call) && call.flow == Flow::call;
  return LinkedCode{binary, is_direct ? call.target : 0};
}

// Where a frame varies in size, its record is the first above sp that follows a call of its function. Records of other
// functions may be left over below it. 0 if a record is met that may or may not be its own.
uint64_t find_frame_record(const AddressSpace& space, const Snapshot& snapshot, uint64_t sp, LinkedCode function) {
  uint64_t return_address = 0;
  for (uint64_t record = sp; snapshot.stack.read(record + word_size, return_address); record += 2 * word_size) {
    const std::optional<LinkedCode> callee = find_callee(space, HostArch::strip_return_address(return_address));
    if (!callee) continue;
    if (callee->binary == function.binary && callee->address == function.address) return record;
    if (callee->address == 0) break;
  }
  return 0;
}

}  // namespace

void recover_frame_pointer(Unwinder& unwinder, const AddressSpace& space, Snapshot& snapshot, uint32_t tid) {
  if (snapshot.machine != HostArch::elf_machine || (snapshot.known & fp_bit) != 0) return;
  const Stack& cut = unwinder.unwind(space, snapshot, tid);
  if (cut.ending == Ending::complete || cut.frames.empty()) return;
  const StackFrame last = cut.frames.back();
  const auto [binary, address] = find_code(space, last.address);
  const std::optional<Fde> fde = binary != nullptr ? binary->find_fde(address) : std::nullopt;
  if (!fde) return;
  const std::optional<int32_t> offset =
      flow::frame_pointer_offset(binary->image(), binary->machine(), {fde->start, fde->end}, address);
  const uint64_t fp = offset ? last.sp + *offset : find_frame_record(space, snapshot, last.sp, {binary, fde->start});
  if (fp == 0) return;
  snapshot.registers[HostArch::fp] = fp;
  snapshot.known |= fp_bit;
}

}  // namespace unspool::target

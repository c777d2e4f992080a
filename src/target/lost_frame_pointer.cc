#include "target/lost_frame_pointer.h"

#include <unordered_set>

#include "binary/flow/explorer.h"
#include "binary/flow/function_table.h"
#include "target/direct_call.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {
namespace {

constexpr uint64_t fp_bit = uint64_t{1} << HostArch::fp;
constexpr uint64_t slot_size = sizeof(uint64_t);

// Finds how far the frame pointer lies above sp at one instruction. There is no answer if the function keeps no frame
// pointer there, or if its frame varies in size, as with alloca().
class OffsetSearch : public flow::PathVisitor<HostArch> {
 public:
  OffsetSearch(flow::AddressRange function, uint64_t wanted) : function_(function), wanted_(wanted) {}

  std::optional<int32_t> offset() const { return varies_ ? std::nullopt : offset_; }

  bool arrive(const flow::Path<HostArch>& path) {
    varies_ |= path.state.is_realigned();
    return function_.contains(path.address) && walked_.insert(path.address).second;
  }

  void walked(const flow::Path<HostArch>& path, const Instruction& instruction) {
    const SymbolicValue fp = path.state.value(HostArch::fp);
    if (wanted_ - path.address < instruction.length && fp.is_near(path.state.sp())) {
      offset_ = fp.offset() - path.state.sp().offset();
    }
  }

  bool can_be_case(uint64_t address) const { return function_.contains(address); }

 private:
  flow::AddressRange function_;
  uint64_t wanted_;
  std::unordered_set<uint64_t> walked_;
  std::optional<int32_t> offset_;
  bool varies_ = false;
};

// The instruction before a return address, if it is a call; its target is then 0 unless it is direct.
std::optional<FileAddress> find_callee(const AddressSpace& space, uint64_t return_address) {
  const auto [module, last_byte] = space.file_address(return_address - 1);
  if (module == nullptr) return std::nullopt;
  const Region code = module->binary->image().code_at(last_byte);
  if (!HostArch::follows_call(code, last_byte + 1)) return std::nullopt;
  return FileAddress{module, target_of_call_before<HostArch>(code, last_byte + 1).value_or(0)};
}

// Where a frame varies in size, its record is the first above sp that follows a call of its function. Records of other
// functions may be left over below it. 0 if a record is met that may or may not be its own.
uint64_t find_frame_record(const AddressSpace& space, const Snapshot& snapshot, uint64_t sp, FileAddress function) {
  uint64_t return_address = 0;
  for (uint64_t record = sp; snapshot.stack.read(record + slot_size, return_address); record += 2 * slot_size) {
    const std::optional<FileAddress> callee = find_callee(space, HostArch::strip_return_address(return_address));
    if (!callee) continue;
    if (callee->module == function.module && callee->address == function.address) return record;
    if (callee->address == 0) break;
  }
  return 0;
}

}  // namespace

void recover_frame_pointer(Unwinder& unwinder, const AddressSpace& space, Snapshot& snapshot) {
  if (snapshot.machine != HostArch::elf_machine || (snapshot.known & fp_bit) != 0) return;
  const Stack& cut = unwinder.unwind(space, snapshot);
  if (cut.ending == Ending::complete || cut.frames.empty()) return;
  const StackFrame last = cut.frames.back();
  const FileAddress at = space.file_address(last.address);
  const std::optional<Fde> fde = at.module != nullptr && at.binary().machine() == HostArch::elf_machine
                                     ? at.binary().find_fde(at.address)
                                     : std::nullopt;
  if (!fde) return;
  OffsetSearch search({fde->start, fde->end}, at.address);
  flow::WorkBudget budget(fde->end - fde->start);
  flow::Explorer<HostArch, OffsetSearch>(at.binary().image(), search, &budget).explore({.address = fde->start});
  const std::optional<int32_t> offset = search.offset();
  const uint64_t fp = offset ? last.sp + *offset : find_frame_record(space, snapshot, last.sp, {at.module, fde->start});
  if (fp == 0) return;
  snapshot.registers[HostArch::fp] = fp;
  snapshot.known |= fp_bit;
}

}  // namespace unspool::target

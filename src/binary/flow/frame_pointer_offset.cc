#include "binary/flow/frame_pointer_offset.h"

#include <unordered_set>

#include "binary/flow/explorer.h"
#include "unwind/arch/architectures.h"

namespace unspool::flow {
namespace {

template <class Arch>
class OffsetSearch : public PathVisitor<Arch> {
 public:
  OffsetSearch(AddressRange function, uint64_t wanted) : function_(function), wanted_(wanted) {}

  std::optional<int32_t> offset() const { return varies_ ? std::nullopt : offset_; }

  bool arrive(const Path<Arch>& path) {
    varies_ |= path.state.is_realigned();
    return function_.contains(path.address) && walked_.insert(path.address).second;
  }

  void walked(const Path<Arch>& path, const Instruction& instruction) {
    const SymbolicValue fp = path.state.value(Arch::fp);
    if (wanted_ - path.address < instruction.length && fp.is_near(path.state.sp())) {
      offset_ = fp.offset() - path.state.sp().offset();
    }
  }

  bool can_be_case(uint64_t address) const { return function_.contains(address); }

 private:
  AddressRange function_;
  uint64_t wanted_;
  std::unordered_set<uint64_t> walked_;
  std::optional<int32_t> offset_;
  bool varies_ = false;
};

}  // namespace

std::optional<int32_t> frame_pointer_offset(const ElfImage& image, uint16_t machine, AddressRange function,
                                            uint64_t address) {
  std::optional<int32_t> offset;
  visit_architecture(machine, [&]<class Arch>(Arch) {
    OffsetSearch<Arch> search(function, address);
    WorkBudget budget(function.end - function.start);
    Explorer<Arch, OffsetSearch<Arch>>(image, search, &budget).explore({.address = function.start});
    offset = search.offset();
  });
  return offset;
}

}  // namespace unspool::flow

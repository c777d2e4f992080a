#include "target/runtimes/jit/described_code.h"

#include <utility>

#include "unwind/tables/find_row.h"

namespace unspool::target::jit {

bool DescribedCode::add(Function function) {
  if (function.end <= function.start) return false;
  const Function* first = find(function.start);
  const size_t count = functions_.size();
  functions_.erase(functions_.lower_bound(first != nullptr ? first->start : function.start),
                   functions_.lower_bound(function.end));
  const bool has_replaced = functions_.size() != count;
  functions_.emplace(function.start, std::move(function));
  return has_replaced;
}

void DescribedCode::add_table(const Region& eh_frame, const std::shared_ptr<const void>& owner) {
  const FrameSection section = {eh_frame};
  FdeReader reader(section);
  for (Fde fde; reader.next(fde);) add({fde.start, fde.end, {}, eh_frame, fde.offset, owner});
}

const DescribedCode::Function* DescribedCode::find(uint64_t address) const {
  const auto after = functions_.upper_bound(address);
  return after != functions_.begin() && address < std::prev(after)->second.end ? &std::prev(after)->second : nullptr;
}

TableLookup DescribedCode::find_row(uint64_t address, Row& row) const {
  const Function* function = find(address);
  if (function == nullptr || !function->fde) return {};
  const FrameSection section = {function->eh_frame};
  Fde fde;
  if (const TableError error = section.parse_fde(*function->fde, fde); error != TableError::none) return {error};
  const uint64_t pc = fde.start + (address - function->start);
  return {fde.covers(pc) ? unspool::find_row(section, fde, pc, row) : TableError::not_covered};
}

}  // namespace unspool::target::jit

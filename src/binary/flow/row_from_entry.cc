#include "binary/flow/row_from_entry.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "binary/flow/code_shapes.h"
#include "binary/flow/explorer.h"
#include "binary/flow/state_rows.h"
#include "unwind/arch/architectures.h"

namespace unspool::flow {
namespace {

template <class Arch>
void add_referenced_code(const Region& bytes, AddressRange code, std::vector<uint64_t>& starts) {
  std::vector<bool> follows_end(code.end - code.start);  // of a path, as a function's first instruction does
  std::vector<uint64_t> taken_addresses;
  bool ended = true;
  Instruction instruction;
  for (uint64_t address = code.start; address < code.end; address += instruction.length) {
    if (!Arch::decode(bytes, address, instruction)) instruction = {.length = 1, .flow = Flow::trap};
    if (Arch::padding_length(bytes, address) != 0) continue;
    follows_end[address - code.start] = ended;
    ended = !instruction.falls_through();
    if (instruction.flow == Flow::call) starts.push_back(instruction.target);
    const Operation& first = instruction.operations[0];
    if (instruction.operation_count > 0 && first.kind == Operation::Kind::set && first.base == no_register) {
      taken_addresses.push_back(first.offset);
    }
  }
  for (const uint64_t address : taken_addresses) {
    if (code.contains(address) && follows_end[address - code.start]) starts.push_back(address);
  }
}

// Walks what may be a function, and notes the state at one instruction and whether the whole makes sense.
template <class Arch>
class TrialWalk : public PathVisitor<Arch> {
 public:
  TrialWalk(AddressRange range, uint64_t wanted) : range_(range), wanted_(wanted), walked_(range.end - range.start) {}

  // The state at the wanted instruction, if a function that starts at `start` reaches it.
  std::optional<FrameState<Arch>> try_from(const ElfImage& image, uint64_t start, WorkBudget& budget) {
    found_.reset();
    Explorer<Arch, TrialWalk>(image, *this, &budget).explore({.address = start});
    return found_;
  }

  uint64_t next_unwalked(const Region& code, uint64_t address) const {
    while ((address = skip_filler<Arch>(code, address, range_.end)) < range_.end && is_walked(address)) ++address;
    return address;
  }

  const std::vector<uint64_t>& returns_before_wanted() const { return returns_; }

  bool arrive(const Path<Arch>& path) const { return range_.contains(path.address) && !is_walked(path.address); }

  void walked(const Path<Arch>& path, const Instruction& instruction) {
    const uint64_t end = std::min(path.address + instruction.length, range_.end);
    std::fill_n(walked_.begin() + (path.address - range_.start), end - path.address, true);
    if (instruction.is_call() && end <= wanted_) returns_.push_back(end);
    // A misaligned call shows that the walk began inside a function, or ran on into the next.
    const SymbolicValue sp = path.state.sp();
    const SymbolicValue cfa = FrameState<Arch>::cfa();
    const bool misaligned =
        instruction.is_call() && sp.is_near(cfa) && (cfa.offset() - sp.offset()) % Arch::stack_alignment != 0;
    if (wanted_ >= path.address && wanted_ < end && !misaligned) found_ = path.state;
  }

  bool can_be_case(uint64_t address) const { return range_.contains(address); }

 private:
  bool is_walked(uint64_t address) const { return walked_[address - range_.start]; }

  AddressRange range_;
  uint64_t wanted_;
  std::vector<bool> walked_;
  std::vector<uint64_t> returns_;
  std::optional<FrameState<Arch>> found_;
};

// `range` starts with a function, but may hold more that only pointers in data lead to. Such a one starts with what the
// last did not reach, or after a call that never returns.
template <class Arch>
std::optional<FrameState<Arch>> find_state(const ElfImage& image, AddressRange range, uint64_t address) {
  const Region code = image.code_at(address);
  WorkBudget budget(range.end - range.start);
  TrialWalk<Arch> walk(range, address);
  for (uint64_t start = range.start; (start = walk.next_unwalked(code, start)) <= address; ++start) {
    if (const std::optional<FrameState<Arch>> state = walk.try_from(image, start, budget)) return state;
  }
  constexpr size_t max_tries = 32;
  std::vector<uint64_t> starts = walk.returns_before_wanted();
  std::ranges::sort(starts, std::greater());
  starts.resize(std::min(starts.size(), max_tries));
  for (const uint64_t start : starts) {
    if (const auto state = TrialWalk<Arch>({start, range.end}, address).try_from(image, start, budget)) return state;
  }
  return std::nullopt;
}

}  // namespace

RowsFromEntry::RowsFromEntry(const ElfImage& image, uint16_t machine, AddressRange code,
                             std::vector<uint64_t> known_starts)
    : image_(image), machine_(machine), code_(code), starts_(std::move(known_starts)) {
  visit_architecture(machine,
                     [&]<class Arch>(Arch) { add_referenced_code<Arch>(image.code_at(code.start), code, starts_); });
  std::erase_if(starts_, [&](uint64_t start) { return !code.contains(start); });
  starts_.insert(starts_.end(), {code.start, code.end});
  std::ranges::sort(starts_);
}

bool RowsFromEntry::find_row(uint64_t address, Row& row) const {
  const auto after = std::ranges::upper_bound(starts_, address);
  bool found = false;
  visit_architecture(machine_, [&]<class Arch>(Arch) {
    const std::optional<FrameState<Arch>> state = find_state<Arch>(image_, {after[-1], *after}, address);
    const Row computed = state ? computed_row(*state, Arch::fp) : Row();
    found = computed.cfa.kind != CfaRule::Kind::none && !computed.is_outermost();
    if (found) row = computed;
  });
  return found;
}

}  // namespace unspool::flow

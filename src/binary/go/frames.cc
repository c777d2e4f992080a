#include "binary/go/frames.h"

#include <algorithm>

#include "unwind/arch/architectures.h"
#include "unwind/arch/registers.h"
#include "unwind/row_forms.h"

namespace unspool::binary::go {
namespace {

// A prologue lowers sp, saves fp and sets it; from Go 1.21 on x86-64 the first two are one push. An epilogue loads fp
// and raises sp, or pops it.
template <class Arch>
FrameLayout layout_at(const Pclntab& table, const Function& function, const Region& code, const Frame& frame,
                      int32_t size) {
  if (size == 0 || Arch::elf_machine == EM_RISCV) return {size};
  Instruction instruction;
  if (!frame.interrupted || !Arch::decode(code, frame.pc, instruction)) return {size, true, true};
  bool saves_fp = false;
  bool sets_fp = false;
  for (const Operation& operation : instruction.effects()) {
    if (operation.reg != Arch::fp || operation.base != Arch::sp) continue;
    saves_fp |= operation.kind == Operation::Kind::store;
    sets_fp |= operation.kind == Operation::Kind::set;
  }
  const bool has_loaded_fp = (instruction.written() >> Arch::fp & 1) == 0 && instruction.flow == Flow::next &&
                             table.frame_size(function, frame.pc + instruction.length) == 0;
  return {size, !saves_fp, !saves_fp && !sets_fp && !has_loaded_fp};
}

}  // namespace

Role role_of(const Function& function) {
  constexpr std::string_view injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0",
                                           "runtime.debugCallV2"};
  if (function.is_top_frame) return function.name == "runtime.sigtramp" ? Role::ordinary : Role::outermost;
  if (!function.is_wrapper && std::ranges::find(injected, function.name) != std::end(injected)) return Role::interrupts;
  return function.writes_sp ? Role::switches_stack : Role::ordinary;
}

std::optional<FrameLayout> find_layout(const Pclntab& table, const Function& function, uint16_t machine,
                                       const Region& code, const Frame& frame) {
  const std::optional<int32_t> size = table.frame_size(function, frame.instruction());
  std::optional<FrameLayout> layout;
  if (size && *size >= 0 && *size < 1 << 30) {
    visit_architecture(machine,
                       [&]<class Arch>(Arch) { layout = layout_at<Arch>(table, function, code, frame, *size); });
  }
  return layout;
}

// Go's code keeps no register for its caller but fp. With a link register, that is saved just below the frame.
TableError find_row(const Pclntab& table, uint16_t machine, const Region& code, uint64_t address, Row& row) {
  const std::optional<Function> function = table.find(address);
  const std::optional<FrameLayout> layout =
      function ? find_layout(table, *function, machine, code, {.pc = address, .interrupted = true}) : std::nullopt;
  if (!layout) return TableError::not_covered;
  const Role role = role_of(*function);
  if (role == Role::interrupts || role == Role::switches_stack) return TableError::left_to_runtime;
  visit_architecture(machine, [&]<class Arch>(Arch) {
    row = entry_row<Arch>;
    row.cfa.offset += layout->size;
    row.describes_all_saves = false;
    if (has_link_register<Arch> && layout->size != 0)
      row.set(Arch::return_column, {Rule::Kind::at_cfa, 0, -layout->size});
    if (layout->has_saved_fp)
      row.set(Arch::fp, {Rule::Kind::at_cfa, 0, has_link_register<Arch> ? -layout->size - 8 : -16});
    if (role == Role::outermost) row.set(Arch::return_column, {Rule::Kind::undefined, 0, 0});
  });
  return TableError::none;
}

}  // namespace unspool::binary::go

#include "unwind/arch/x86_32/traits.h"

namespace unspool {

// Without SA_SIGINFO, only the signal's number lies below the saved registers.
const Row* X86_32::row_of_signal_return(const Region& code, uint64_t address) {
  constexpr auto row_at = [](int32_t context) {
    constexpr int32_t offsets[register_count] = {44, 40, 36, 32, 28, 24, 20, 16, 56};
    Row row = {};
    row.reset(return_column);
    row.cfa = {CfaRule::Kind::register_offset, esp, context, 0};
    row.signal_frame = true;
    for (unsigned number = 0; number < register_count; ++number)
      row.set(number, {Rule::Kind::at_cfa, 0, offsets[number]});
    return row;
  };
  static constexpr Row plain = row_at(4);
  static constexpr Row with_information = row_at(160);
  if (code.matches(address, "\x58\xb8\x77\0\0\0\xcd\x80"))
    return &plain;  // pop %eax; mov $SYS_sigreturn, %eax; int $0x80
  return code.matches(address, "\xb8\xad\0\0\0\xcd\x80") ? &with_information : nullptr;
}

}  // namespace unspool

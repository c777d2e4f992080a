#pragma once

// The layout of Go's frames.

#include <cstdint>

#include "binary/go/pclntab.h"
#include "unwind/frame.h"
#include "unwind/tables/row.h"

namespace unspool::binary::go {

// How a function's frame leads to its caller's.
enum class Role : uint8_t {
  ordinary,
  outermost,       // of a goroutine or a thread
  interrupts,      // a signal handler has made it look called, from an instruction that is yet to run
  switches_stack,  // its sp may be on another stack than its return address
};

Role role_of(const Function& function);

// What an instruction's function has done with the stack and the frame pointer.
struct FrameLayout {
  int32_t size = 0;  // without a return address that the call pushed
  bool has_saved_fp = false;
  bool has_record = false;  // fp points to its own frame record
};

// `code` holds the function. Of the frame, only the pc counts. Nothing if the table does not cover that.
std::optional<FrameLayout> find_layout(const Pclntab& table, const Function& function, uint16_t machine,
                                       const Region& code, const Frame& frame);

// The row of an ordinary function. That of any other role but the outermost is TableError::left_to_runtime.
TableError find_row(const Pclntab& table, uint16_t machine, const Region& code, uint64_t address, Row& row);

}  // namespace unspool::binary::go

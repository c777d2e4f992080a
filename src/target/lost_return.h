#pragma once

// Finding a frame's caller when its return address is gone: another tool's return probe has replaced it, or a precise
// sample was taken just after the return.

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "target/memory.h"
#include "target/remote_code.h"
#include "target/stack.h"
#include "unwind/frame.h"

namespace unspool::target {

// A return probe puts the start of a page of the kernel's in place of the return address.
bool is_probe_trampoline(const AddressSpace& space, uint64_t return_address);

class LostReturns {
 public:
  struct Caller {
    Frame frame;
    std::optional<uint64_t> function;  // its start, if several of its calls fit, so that the frame's pc is only one
  };

  // `caller` has the sp and fp of the callee's caller. Of the direct calls to the callee's function, it looks for those
  // whose frame would hold a return address that fits them. They must all be in one function. That is a guess unless
  // its own caller calls it directly.
  std::optional<Caller> find_caller(const AddressSpace& space, RemoteCode& code, Memory& memory,
                                    const StackFrame& callee, Frame caller);

 private:
  // Addresses are link-time ones.
  struct CallIndex {
    std::unordered_multimap<uint64_t, std::string_view> exports;      // by start
    std::unordered_multimap<std::string_view, uint64_t> stubs;        // by the name that they lead to
    std::optional<std::vector<std::pair<uint64_t, uint64_t>>> calls;  // each a target and a return address; sorted
  };

  CallIndex& index_of(const Module& module);
  std::vector<uint64_t> calls_in(const Module& module, const FileAddress& function);

  std::unordered_map<uint32_t, CallIndex> indexes_;  // by module
};

}  // namespace unspool::target

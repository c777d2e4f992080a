#pragma once

// Where to probe a function, so that no return address has to be rewritten.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "binary/binary.h"
#include "binary/flow/function_table.h"
#include "binary/symbol_table.h"

namespace unspool::sources::probes {

// By link-time address, the roles of sources/probes/probe_roles.h.
using Sites = std::map<uint64_t, uint32_t>;

// How much is asked of the probes, the most first.
enum class Detail : uint8_t {
  exits,             // each return, and each jump to another function, which has the return address probed
  returns,           // no such jump: if there is one, every call has its return address probed
  return_addresses,  // no exit: every call has its return address probed
  entries,           // calls are counted, but not timed
};

class SiteFinder {
 public:
  SiteFinder(binary::Binary& binary, std::optional<binary::ElfFile> debug_file);

  const binary::SymbolTable& symbols() const { return symbols_; }

  // The function, or the part of one, that holds the address. It is empty if neither a table nor a symbol tells.
  flow::AddressRange extent_at(uint64_t address) const;

  // Whether a call could go there.
  bool is_entry(uint64_t address) const;

  // Whether an instruction is known to start there.
  bool is_instruction(uint64_t address) const;

  // The call that returns to that address.
  struct Call {
    uint64_t address = 0;
    uint64_t callee = 0;  // 0 unless it is direct
  };
  std::optional<Call> find_call_before(uint64_t address) const;

  // The direct calls and jumps to a function, in the code that has unwind tables.
  std::vector<uint64_t> find_calls_to(uint64_t function) const;

  // `entries` are those of one function: its clones, and the parts that it hands its calls on to.
  Sites find_sites(const std::set<uint64_t>& entries, Detail detail) const;

  // The functions whose addresses an IFUNC's resolver works with.
  std::set<uint64_t> find_ifunc_targets(uint64_t resolver) const;

 private:
  template <class Arch>
  friend class ExitSearch;

  binary::Binary& binary_;
  binary::SymbolTable symbols_;
  std::unique_ptr<flow::FunctionTable> table_;
};

}  // namespace unspool::sources::probes

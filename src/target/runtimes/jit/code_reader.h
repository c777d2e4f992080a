#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/origin.h"
#include "target/address_space.h"
#include "target/memory.h"
#include "target/runtimes/jit/described_code.h"
#include "target/runtimes/jit/jit_formats.h"
#include "unwind/packed_rule.h"

namespace unspool::target::jit {

// The instructions and tables of one process's generated code, as near to a sample's time as they can be had: from its
// memory while it runs, and otherwise from what was read before, or from its jitdump.
class CodeReader {
 public:
  // For a process that no longer runs, `dumped` is its memory, and outlives this. It stands in for any thread.
  explicit CodeReader(Memory* dumped = nullptr) : dumped_memory_(dumped) {}

  // Call it before each walk. The results of the other calls last until the next. `thread` is 0 unless it may still
  // run.
  void set_sample(pid_t thread, uint64_t time_ns) {
    thread_ = thread;
    sample_ns_ = time_ns;
    is_up_to_date_ = false;
  }

  // Reads what the process has registered, if that is due. The calls below do this too.
  void update(const AddressSpace& space);

  // Empty if they cannot be had.
  Region instructions_around(const AddressSpace& space, const Mapping& mapping, uint64_t address);
  TableLookup find_row(const AddressSpace& space, uint64_t address, Row& row);

  // A rule is forgotten when the code near it or any table changes.
  PackedRule cached(const AddressSpace& space, const Mapping& mapping, uint64_t pc, bool interrupted);
  void cache(uint64_t pc, PackedRule rule);

  // Frees the copies of code that no sample has needed since then.
  void forget_before(uint64_t time_ns);

  // From gdb's JIT interface. It keeps growing.
  std::shared_ptr<const binary::RegisteredFunctions> names() const { return names_; }

 private:
  // A copy of the code in one chunk and its two neighbours.
  struct Window {
    std::vector<uint8_t> bytes;
    uint64_t address = 0;
    uint64_t read_ns = 0;
  };

  // Work that is repeated, but kept to a small share of the time.
  struct Poll {
    uint64_t last_ns = 0;
    uint64_t next_ns = 0;

    template <class Work>
    void run_if_due(uint64_t sample_ns, Work work);
  };

  void read_registries(const AddressSpace& space);
  void load_jitdump(const Module& module);
  void advance_jitdump(const Module& module);
  void forget_changed_tables(const Window& old, const std::vector<uint8_t>& bytes);
  void forget_rules(uint64_t start, uint64_t end);

  Memory* dumped_memory_;
  pid_t thread_ = 0;
  uint64_t sample_ns_ = 0;
  bool is_up_to_date_ = false;
  std::unordered_map<uint64_t, Window> windows_;  // by chunk
  std::map<uint64_t, PackedRule> rules_;          // by pc, doubled, plus 1 if it is interrupted

  Poll registry_poll_;
  size_t registered_hash_ = 0;
  DescribedCode registered_;
  int empty_polls_ = 0;
  std::map<uint64_t, std::string> last_symbols_;  // by start, at the last poll
  std::shared_ptr<binary::RegisteredFunctions> names_ = std::make_shared<binary::RegisteredFunctions>();

  uint64_t space_version_ = 0;
  std::shared_ptr<const Module> jitdump_;
  Poll jitdump_poll_;
  std::shared_ptr<const FileBytes> jitdump_bytes_;
  std::vector<GeneratedFunction> dumped_functions_;  // in order of time
  size_t dumped_count_ = 0;                          // of those, in dumped_
  DescribedCode dumped_;
};

}  // namespace unspool::target::jit

#pragma once

// perf.data files that no recorder here can make. This shares no code with the tool's reader or writer.

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

#include "harness/bytes.h"

namespace unspool::test {

using Addresses = std::vector<uint64_t>;

// A position-independent program as objdump lists it, placed at `base`.
class ProgramCode {
 public:
  struct Call {
    uint64_t from = 0;
    uint64_t to = 0;
    uint64_t returns_to = 0;
  };

  ProgramCode(std::string path, uint64_t base);

  const std::string& path() const { return path_; }
  uint64_t base() const { return base_; }

  // All throw if there is no such place.
  uint64_t entry(const std::string& function) const;
  uint64_t instruction(const std::string& function, const std::string& containing) const;
  Call call(const std::string& caller, const std::string& callee) const;

 private:
  struct Instruction {
    uint64_t address = 0;
    std::string function;
    std::string text;
  };

  size_t find(const std::string& function, const std::string& containing) const;

  std::string path_;
  uint64_t base_;
  std::vector<Instruction> instructions_;
};

struct Moment {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time = 0;
};

// One event's records, in the order in which they are added.
class WrittenFile {
 public:
  enum class Stacks { frame_pointers, deferred, branch_records };

  static constexpr uint64_t deferred_marker = -640;

  explicit WrittenFile(Stacks stacks);

  void exec(Moment moment, const std::string& name);
  void new_thread(Moment moment);
  void map(Moment moment, const ProgramCode& program);
  // `chain` has its markers. `open_calls` are newest first.
  void sample(Moment moment, uint64_t pc, const Addresses& chain,
              const std::vector<ProgramCode::Call>& open_calls = {});
  void deferred_chain(Moment moment, uint64_t cookie, const Addresses& chain);
  void lost(Moment moment, uint64_t count);
  void end_round();

  std::string contents() const;

 private:
  void add(uint32_t type, uint16_t misc, const Bytes& body);

  perf_event_attr attributes_ = {};
  Bytes records_;
};

}  // namespace unspool::test

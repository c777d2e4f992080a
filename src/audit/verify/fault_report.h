#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "audit/verify/code_map.h"
#include "audit/verify/comparison.h"
#include "binary/table_preference.h"

namespace unspool::verify {

struct FaultCounts {
  uint64_t wrong = 0;
  uint64_t cut = 0;
  uint64_t excused = 0;
  uint64_t torn = 0;  // of those excused

  void add(Verdict verdict);
};

// Groups faults by the function whose caller the unwinder missed, and keeps an example of each.
class FaultReport {
 public:
  explicit FaultReport(CodeMap& code, binary::TablePreference tables = binary::TablePreference::dwarf_first)
      : code_(code), tables_(tables) {}

  void add(const Fault& fault);
  const FaultCounts& counts() const { return counts_; }

  // The worst function first.
  void print(std::FILE* out);

 private:
  struct Group {
    FaultCounts counts;
    std::set<uint64_t> addresses;
    Fault example;                        // the first wrong one, or else the first
    std::vector<StackFrame> true_frames;  // the example's, which outlive its process
  };

  void print_example(std::FILE* out, const Fault& fault, const std::vector<StackFrame>& truth);
  std::string frame_text(const Fault& fault, const StackFrame& frame);

  CodeMap& code_;
  binary::TablePreference tables_;
  FaultCounts counts_;
  std::map<std::string, Group> groups_;
};

}  // namespace unspool::verify

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {

using Words = std::vector<std::string>;

// What `unspool report --format folded` gave.
struct Report : Finished {
  std::vector<FoldedStack> stacks;

  uint64_t samples() const;

  // Of complete stacks that hold these frames in a row, written with ';' between them.
  uint64_t samples_through(const std::string& frames) const;
};

struct EventSum {
  std::string name;
  uint64_t samples = 0;
  uint64_t weight = 0;
};

// A folder that is also the home of perf and of the tool, so that each test has a cache of its own.
class Home : public TempFolder {
 public:
  Finished shell(const std::string& script, const std::string& input = "") const;  // $0 is the tool
  Report report(const std::string& arguments, const std::string& input = "") const;
  uint64_t json_count(const std::string& file, const std::string& field) const;

  std::vector<EventSum> events(const std::string& file) const;
  uint64_t samples_of_all_events(const std::string& file) const;

  // These throw if perf fails.
  void record(const std::string& arguments) const;
  uint64_t samples_by_perf(const std::string& file = "perf.data") const;
};

inline const std::string perf_record = "perf record -q --no-bpf-event --no-period -e cpu-clock -F 999 -o perf.data ";
inline const std::string chain_calls = "main;outer;middle;spin";

// Empty if there is none.
std::string public_files_folder();

}  // namespace unspool::test

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "audit/check/findings.h"
#include "harness/files.h"

namespace unspool::test {

using Words = std::vector<std::string>;

// A file of tests/audit/check/programs, compiled and linked. Assembly becomes a shared library with nothing else in it.
class Built {
 public:
  explicit Built(const std::string& source, const Words& flags = {}, const std::string& compiler = "gcc");

  const TempFolder& folder() const { return folder_; }
  const std::string& path() const { return path_; }

  // These ask nm. An address is given as "LABEL" or "LABEL+OFFSET".
  uint64_t address_of(const std::string& label) const { return addresses_.at(label); }
  std::string label_at(uint64_t address) const;

  // One line a wrong row: "LABEL SUBJECT: DECLARED | COMPUTED".
  Words wrong_rows(const check::FileFindings& findings, const std::string& table = ".eh_frame") const;

  // One line a function: "NAME at LABEL: REASON".
  Words undecided(const check::FileFindings& findings) const;

 private:
  TempFolder folder_;
  std::string path_ = folder_ / "built";
  std::map<std::string, uint64_t> addresses_;
  std::map<uint64_t, std::string> labels_;
};

struct FileRange {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t address = 0;
};

// Asks readelf.
FileRange section_of(const std::string& file, const std::string& name);

// The findings as the command prints them, for a failed test to show.
std::string text_of(const check::FileFindings& findings);

}  // namespace unspool::test

#pragma once

#include <cstdint>
#include <cstdio>
#include <span>

#include "audit/check/findings.h"

namespace unspool::check {

struct Totals {
  uint64_t files = 0;
  uint64_t agree = 0;
  uint64_t undecided = 0;
  uint64_t mismatch = 0;
  uint64_t faulty_entries = 0;  // that overlap or are damaged

  void add(const FileFindings& file);
};

// Every mismatch, and of the rest at most `max_listed` of each kind.
void print_findings(const FileFindings& file, size_t max_listed, std::FILE* out);
void print_totals(const Totals& totals, std::FILE* out);

void print_findings_json(std::span<const FileFindings> files, const Totals& totals, std::FILE* out);

}  // namespace unspool::check

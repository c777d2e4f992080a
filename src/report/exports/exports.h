#pragma once

// The formats that other programs open. A write error is left in the stream's error flag.

#include <cstdio>

#include "profile/profile.h"
#include "report/options.h"

namespace unspool::report {

// Throws Failure if `out` is a terminal.
void print_pprof(const profile::Profile& profile, std::FILE* out);

void print_firefox(const profile::Profile& profile, std::FILE* out);
void print_speedscope(const profile::Profile& profile, std::FILE* out);
void print_svg(const profile::Profile& profile, std::FILE* out);

// Throws Failure if no sample lies in a line of the binary.
void print_llvm_sample(const profile::Profile& profile, const Options& options, std::FILE* out);

}  // namespace unspool::report

#pragma once

// The formats of a report. Each takes a profile that make_views() has made. A write
// error is left in the stream's error flag, which the stream's owner checks once at the end.

#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "profile/listing.h"
#include "profile/profile.h"
#include "profile/query/shares.h"

namespace unspool::report {

using namespace profile;  // the model and its queries are what every report is written in

// What the user asks of a format. Each is empty or 0 unless given, and only given to a format that takes it.
struct Options {
  std::string function;  // a pattern for the functions to show
  std::string binary;    // the name or build id of the module to write a profile of
  std::string sort;      // "self" or "total"
  uint64_t top = 0;      // how many to show
  bool unfold = false;
  bool embed_source = false;
  ListCode list_code;  // for the formats that show instructions
};

inline Measure measure_of(const Options& options) { return options.sort == "total" ? &Tally::total : &Tally::self; }

inline void put(std::FILE* out, std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), out); }

// Takes a profile for each event, the default first. Some of the others get a short table.
constexpr size_t events_after_summary = 6;
void print_summary(std::span<const Profile> views, std::FILE* out, const Options& options = {});

void print_tree(const Profile& profile, std::FILE* out, const Options& options);
void print_callers(const Profile& profile, std::FILE* out, const Options& options);
void print_lines(const Profile& profile, std::FILE* out, const Options& options);
void print_annotations(const Profile& profile, std::FILE* out, const Options& options);

// Takes a profile for each event that can be chosen, the default first.
void print_html(std::span<const Profile> views, std::FILE* out, const Options& options);

void print_folded(const Profile& profile, std::FILE* out);
void print_json(const Profile& profile, std::FILE* out, const Options& options);
std::string json_overview(const Profile& profile);  // the same without the tables of functions and groups
void print_svg(const Profile& profile, std::FILE* out);
void print_pprof(const Profile& profile, std::FILE* out);  // throws Failure for a terminal
void print_firefox(const Profile& profile, std::FILE* out);
void print_speedscope(const Profile& profile, std::FILE* out);
// Takes a profile for each event. Throws Failure for a terminal.
void print_otlp(std::span<const Profile> views, std::FILE* out, const Options& options);
// Throws Failure if the event does not measure execution, or no sample lies in a line of the binary.
void print_llvm_sample(const Profile& profile, std::FILE* out, const Options& options);

}  // namespace unspool::report

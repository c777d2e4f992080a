#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"
#include "report/options.h"

namespace unspool::report {

// The formats. A write error is left in the stream's error flag.
void print_summary(const profile::Profile& profile, std::FILE* out);
void print_summary(const profile::Profile& profile, const Options& options, std::FILE* out);
void print_tree(const profile::Profile& profile, std::FILE* out);
void print_callers(const profile::Profile& profile, const Options& options, std::FILE* out);
void print_lines(const profile::Profile& profile, const Options& options, std::FILE* out);
void print_folded(const profile::Profile& profile, std::FILE* out);
void print_json(const profile::Profile& profile, std::FILE* out);
void print_html(const profile::Profile& profile, std::FILE* out);

// Each sample under its thread, innermost frame first: for a profile with one sample a thread.
void print_thread_listing(const profile::Profile& profile, std::FILE* out);

std::vector<std::string> format_names();

// Throws Failure if the format has no use for one of the options, or cannot show a difference from a base.
void check_options(std::string_view format, const Options& options, bool has_base);

// Throws Failure if the page cannot be written whole. An earlier file at `path` then stays as it was.
void save_html(const profile::Profile& profile, const std::string& path);

// Whether the file there is a page that any version of save_html() wrote, and that we may write.
bool is_replaceable_page(const std::string& path);

// Throws the Failure that saving to `path` would start with, and changes nothing.
void check_writable(const std::string& path);

// Saves the profile in one of format_names(). An empty `path`, or "-", is the standard output.
void write_report(const profile::Profile& profile, std::string_view format, const Options& options,
                  const std::string& path);

bool is_standard_output(const std::string& path);

}  // namespace unspool::report

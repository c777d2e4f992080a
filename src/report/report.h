#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/formats.h"

namespace unspool::report {

std::vector<std::string> format_names();

// Throws Failure if the format has no use for one of the options, or cannot show a difference from a base.
void check_options(std::string_view format, const Options& options, bool has_base);

// Throws Failure if the page cannot be written whole. An earlier file at `path` then stays as it was.
void save_html(const Profile& profile, const std::string& path);

// Whether the file there is a page that any version of save_html() wrote, and that we may write.
bool is_replaceable_page(const std::string& path);

// Throws the Failure that saving to `path` would start with, and changes nothing.
void check_writable(const std::string& path);

// Saves the profile in one of format_names(). An empty `path`, or "-", is the standard output.
void write_report(const Profile& profile, std::string_view format, const Options& options, const std::string& path);

bool is_standard_output(const std::string& path);

}  // namespace unspool::report

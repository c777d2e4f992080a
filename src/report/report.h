#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/query/view.h"
#include "report/formats.h"
#include "support/staged_file.h"

namespace unspool::report {

std::vector<std::string> format_names();

// The format that a file's extension stands for, or else the summary.
std::string_view format_for(std::string path);

// Adds what the format needs of its views. Throws Failure if it cannot show groups.
ViewOptions view_for(std::string_view format, ViewOptions options = {});

// Whether the format is text for people, with the notes of the profile and of its base.
bool shows_notes(std::string_view format);

// Throws Failure if the format has no use for one of the options, or cannot show a difference from a base.
void check_options(std::string_view format, const Options& options, bool has_base);

// Whether the file there is a page that any version of unspool wrote, and that we may write.
bool is_replaceable_page(const std::string& path);

// Throws the Failure that saving to `path` would start with, and changes nothing.
void check_writable(const std::string& path);

// Saves the views in one of format_names(). An empty `path`, or "-", is the standard output. Throws Failure if the file
// cannot be written whole; an earlier one then stays as it was.
void write_report(std::span<const Profile> views, std::string_view format, const Options& options,
                  const std::string& path, Readers readers = Readers::as_usual);

bool is_standard_output(const std::string& path);

}  // namespace unspool::report

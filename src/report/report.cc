#include "report/report.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "support/failure.h"
#include "support/staged_file.h"

namespace unspool::report {
namespace {

using Printer = void (*)(const profile::Profile&, std::FILE*);

struct Format {
  std::string_view name;
  Printer print;
};

constexpr std::array formats = {Format{"summary", print_summary}, Format{"folded", print_folded},
                                Format{"json", print_json}, Format{"html", print_html}};

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first = {};
  struct stat second = {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// A pipe, a terminal or /dev/null is written to, never replaced.
bool is_stream(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
}

// Takes over `descriptor`, or reports errno if that is negative.
void print_and_close(const profile::Profile& profile, Printer print, int descriptor, const std::string& path) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (!out) fail_to_write(path, errno);
  print(profile, out.get());
  if (std::ferror(out.get()) != 0 || std::fclose(out.release()) != 0) fail_to_write(path, errno);
}

void save(const profile::Profile& profile, Printer print, const std::string& path) {
  if (is_stream(path)) {
    print_and_close(profile, print, open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY), path);
    return;
  }
  StagedFile file(path);
  print_and_close(profile, print, fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), path);
  file.publish();
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names(formats.size());
  std::ranges::transform(formats, names.begin(), &Format::name);
  return names;
}

void save_html(const profile::Profile& profile, const std::string& path) { save(profile, print_html, path); }

void check_writable(const std::string& path) {
  if (!is_stream(path)) {
    const StagedFile trial(path);
  } else if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    fail_to_write(path, errno);
  }
}

bool is_standard_output(const std::string& path) {
  return path.empty() || path == "-" || is_same_file(path, "/proc/self/fd/1");
}

void write_report(const profile::Profile& profile, std::string_view format, const std::string& path) {
  const auto* chosen = std::ranges::find(formats, format, &Format::name);
  if (chosen == formats.end()) throw Failure("there is no format '{}'; see 'unspool report --help'", format);
  if (is_standard_output(path)) {
    chosen->print(profile, stdout);
    if (std::ferror(stdout) != 0) throw Failure("cannot write to standard output: {}", error_text());
  } else {
    save(profile, chosen->print, path);
  }
}

}  // namespace unspool::report

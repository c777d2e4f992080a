#include "report/report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <memory>

#include "support/failure.h"
#include "support/staged_file.h"
#include "support/untrusted_path.h"

namespace unspool::report {
namespace {

using Views = std::span<const Profile>;
using Printer = void (*)(Views, std::FILE*, const Options&);

template <void (*print)(const Profile&, std::FILE*, const Options&)>
void of_one(Views views, std::FILE* out, const Options& options) {
  print(views.front(), out, options);
}

template <void (*print)(const Profile&, std::FILE*)>
void without_options(Views views, std::FILE* out, const Options& /*options*/) {
  print(views.front(), out);
}

enum Trait : uint16_t {
  takes_base = 1 << 0,
  takes_function = 1 << 1,
  takes_binary = 1 << 2,
  takes_sort = 1 << 3,
  takes_top = 1 << 4,
  takes_by = 1 << 5,
  pools_threads = 1 << 6,
  shows_all_events = 1 << 7,
  takes_unfold = 1 << 8,
  takes_embed_source = 1 << 9,
  shows_some_events = 1 << 10,
  prints_notes = 1 << 11,
};

struct Format {
  std::string_view name;
  Printer print;
  unsigned traits = 0;
  std::array<std::string_view, 3> extensions = {};
};

constexpr unsigned table = takes_base | takes_by | takes_sort | takes_top;
constexpr unsigned graph = takes_base | takes_by | pools_threads;

// The first whose extension fits a file's name is taken for it.
constexpr std::array formats = {
    Format{"summary", print_summary, table | shows_some_events | prints_notes},
    Format{"tree", of_one<print_tree>, graph | takes_function | takes_top | prints_notes},
    Format{"callers", of_one<print_callers>, table | graph | takes_function | prints_notes},
    Format{"lines", of_one<print_lines>, table | takes_function | prints_notes},
    Format{"annotate", of_one<print_annotations>, takes_function | takes_top | takes_unfold | prints_notes},
    Format{"folded", without_options<print_folded>, takes_base | takes_by, {".folded", ".collapsed"}},
    Format{"html", print_html, graph | shows_all_events | takes_embed_source, {".html", ".htm"}},
    Format{"svg", without_options<print_svg>, graph, {".svg"}},
    Format{"pprof", without_options<print_pprof>, takes_base | takes_by, {".pb.gz", ".pprof"}},
    Format{"otlp", print_otlp, takes_by | shows_all_events, {".otlp", ".otlp.pb"}},
    Format{"firefox", without_options<print_firefox>, takes_by, {".firefox.json"}},
    Format{"speedscope", without_options<print_speedscope>, takes_by, {".speedscope.json", ".speedscope"}},
    Format{"json", of_one<print_json>, table, {".json"}},
    Format{"llvm-sample", of_one<print_llvm_sample>, takes_binary},
};

const Format& find_format(std::string_view name) {
  const auto* found = std::ranges::find(formats, name, &Format::name);
  if (found == formats.end()) throw Failure("there is no format '{}'; see 'unspool report --help'", name);
  return *found;
}

void require_taken(const Format& chosen, Trait option, std::string_view flag) {
  if ((chosen.traits & option) != 0) return;
  std::vector<std::string_view> takers;
  for (const Format& format : formats) {
    if ((format.traits & option) != 0) takers.push_back(format.name);
  }
  throw Failure("the format {} does not take {}; leave it out, or use --format {}", chosen.name, flag,
                fmt::join(takers, "|"));
}

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first = {};
  struct stat second = {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// A pipe, a terminal or /dev/null is written to, never replaced. Behind another user's link, StagedFile refuses it.
bool is_stream(const std::string& path) {
  if (!find_destination(path) && errno == ELOOP) return false;
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
}

// Takes over `descriptor`, or reports errno if that is negative.
void print_and_close(const std::function<void(std::FILE*)>& print, int descriptor, const std::string& path) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (!out) fail_to_write(path, errno);
  print(out.get());
  if (std::ferror(out.get()) != 0 || std::fclose(out.release()) != 0) fail_to_write(path, errno);
}

void save(const std::function<void(std::FILE*)>& print, const std::string& path, Readers readers) {
  if (is_stream(path)) {
    print_and_close(print, open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY), path);
    return;
  }
  StagedFile file(path, "-o", readers);
  print_and_close(print, fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), path);
  file.publish();
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names(formats.size());
  std::ranges::transform(formats, names.begin(), &Format::name);
  return names;
}

std::string_view format_for(std::string path) {
  std::ranges::transform(path, path.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  const auto fits = [&](std::string_view extension) { return !extension.empty() && path.ends_with(extension); };
  const auto* found =
      std::ranges::find_if(formats, [&](const Format& format) { return std::ranges::any_of(format.extensions, fits); });
  return found != formats.end() ? found->name : formats[0].name;
}

ViewOptions view_for(std::string_view format, ViewOptions options) {
  const Format& chosen = find_format(format);
  if (!options.by.empty()) require_taken(chosen, takes_by, "--by");
  options.pools_threads = (chosen.traits & pools_threads) != 0;
  options.keeps_all_wakers = (chosen.traits & shows_some_events) != 0;
  if (options.keeps_all_wakers) options.further_events = events_after_summary;
  if ((chosen.traits & shows_all_events) != 0) options.further_events = SIZE_MAX;
  return options;
}

bool shows_notes(std::string_view format) { return (find_format(format).traits & prints_notes) != 0; }

void check_options(std::string_view format, const Options& options, bool has_base) {
  const Format& chosen = find_format(format);
  if (has_base) require_taken(chosen, takes_base, "--base");
  if (!options.function.empty()) require_taken(chosen, takes_function, "--function");
  if (!options.binary.empty()) require_taken(chosen, takes_binary, "--binary");
  if (!options.sort.empty()) require_taken(chosen, takes_sort, "--sort");
  if (options.top != 0) require_taken(chosen, takes_top, "--top");
  if (options.top != 0 && format == "tree" && options.function.empty())
    throw Failure("in a tree, --top counts the functions that --function picks; give that too, or leave it out");
  if (options.unfold) require_taken(chosen, takes_unfold, "--unfold");
  if (options.embed_source) require_taken(chosen, takes_embed_source, "--embed-source");
}

bool is_replaceable_page(const std::string& path) {
  constexpr std::string_view own_title = "<title>unspool</title>\n<style>";
  const Descriptor file = open_untrusted_path(path);
  std::array<char, 1024> bytes = {};
  if (!file || read(file.get(), bytes.data(), bytes.size()) < 0) return false;
  const std::string_view start(bytes.data(), bytes.size());
  return start.starts_with("<!DOCTYPE html>") && start.find(own_title) != std::string_view::npos &&
         start.find("default-src 'none'") != std::string_view::npos &&
         faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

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

void write_report(std::span<const Profile> views, std::string_view format, const Options& options,
                  const std::string& path, Readers readers) {
  const auto print = [&](std::FILE* out) { find_format(format).print(views, out, options); };
  if (is_standard_output(path)) {
    print(stdout);
    if (std::ferror(stdout) != 0) throw Failure("cannot write to standard output: {}", error_text());
  } else {
    save(print, path, readers);
  }
}

}  // namespace unspool::report

#include "cli/input.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include "profile/sample_merger.h"
#include "sources/perf_data/recorded_kernel.h"
#include "store/clickhouse/clickhouse.h"
#include "store/recording/recording_reader.h"
#include "store/recording/recording_writer.h"
#include "support/failure.h"
#include "support/path_claim.h"
#include "support/privilege.h"

namespace unspool::cli {
namespace {

namespace perf_data = sources::perf_data;

// Ctrl-C reaches perf at the other end of a pipe too, and it then ends the stream. A second one ends us.
void outlast_one_interrupt(const std::string& path) {
  struct stat status = {};
  struct sigaction action = {};
  if (path != "-" || fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  if (sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_handler = [](int) {};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

// An Importer whose frames get names.
class NamedImport {
 public:
  NamedImport(const InputOptions& input, profile::Sink& sink)
      : options_(with_names(import_options(input))),
        file_(input.path),
        naming_(input.names, std::bind_front(&NamedImport::find_kernel_function, this), input.sysroot),
        importer_(file_, options_, sink) {}

  profile::Profile& profile() { return importer_.collector().profile(); }

  // The profile is this one's, or was read back from its sink.
  void finish_names(profile::Profile& whole) {
    const collect::Collector& collector = importer_.collector();
    naming_.finish(whole, collector.origins(),
                   importer_.reader().has_monotonic_times() ? std::optional(collector.start_ns()) : std::nullopt);
  }

  void run() {
    importer_.run();
    importer_.collector().name_new_frames();
    if (kernel_ && !kernel_->has_symbols()) note_nameless_kernel();
    importer_.collector().flush();
  }

 private:
  collect::ImportOptions with_names(collect::ImportOptions options) {
    options.collector.name_frames = std::bind_front(&Naming::name_new_frames, &naming_);
    return options;
  }

  void note_nameless_kernel() {
    profile().run.notes.push_back(
        fmt::format("Kernel frames have no names: the symbols of the recorded kernel are not at hand. Read the file on "
                    "that kernel, with {} and kernel.kptr_restrict under 2, or bring its symbols with 'perf archive'.",
                    privilege_to_get("CAP_SYSLOG")));
  }

  std::string_view find_kernel_function(uint64_t address) {
    if (!kernel_) kernel_.emplace(importer_.reader().kernel());
    return kernel_->find(address);
  }

  collect::ImportOptions options_;
  perf_data::File file_;
  std::optional<perf_data::RecordedKernel> kernel_;
  Naming naming_;
  collect::Importer importer_;
};

}  // namespace

void define_perf_data_options(Command& command, InputOptions& options) {
  command.text("--sysroot", "DIR", options.sysroot, "For a perf.data: also look for its binaries under this folder");
  command.choice("--unwind", {"auto", "dwarf", "sframe"}, options.unwind,
                 "For a perf.data: the tables to prefer (default: auto)");
  define_debug_folders(command, options.names);
}

collect::ImportOptions import_options(const InputOptions& options) {
  if (std::error_code ignored; !options.sysroot.empty() && !std::filesystem::is_directory(options.sysroot, ignored)) {
    throw Failure("--sysroot '{}' is not a folder", options.sysroot);
  }
  return {options.event,
          options.sysroot,
          {.tables = binary::table_preference_of(options.unwind)},
          options.names.debug_folders};
}

profile::Profile open_profile(const InputOptions& options) {
  const bool is_perf_data = !store::is_url(options.path) && perf_data::is_perf_data(options.path);
  const std::unique_ptr<store::Store> store = is_perf_data ? nullptr : open_store(options.path);
  if (!is_perf_data && (!options.sysroot.empty() || options.unwind != "auto")) {
    throw Failure("--sysroot and --unwind are for a perf.data, and '{}' is already unwound",
                  store ? store->name() : options.path);
  }
  if (store) return read_store(*store, options.path, options.query, options.names);
  if (options.query.is_given()) {
    throw Failure("--since, --until and --where are for an agent's store; in '{}', choose with --from, --to and --pid",
                  options.path);
  }
  if (!is_perf_data) {
    profile::Profile profile = store::read_recording(options.path);
    if (!options.names.debug_folders.empty()) Naming(options.names).finish(profile, {});
    return profile;
  }
  outlast_one_interrupt(options.path);
  profile::SampleMerger merger;
  NamedImport import(options, merger);
  import.run();
  import.finish_names(import.profile());
  merger.add_note(import.profile().run);
  return std::move(import.profile());
}

uint64_t import_to_recording(const InputOptions& options, const std::string& output) {
  const PathClaim claim(output, "choose another path with -o");
  store::RecordingWriter writer(output);
  outlast_one_interrupt(options.path);
  NamedImport import(options, writer);
  import.run();
  writer.begin();
  writer.end();
  import.profile() = {};
  profile::Profile profile = store::read_recording(output);
  import.finish_names(profile);
  store::replace_names(output, profile);
  print_notes(profile.run.notes);
  return profile.samples.size();
}

void print_notes(std::span<const std::string> notes) {
  for (const std::string& note : notes) print_warning(note);
}

void require_other_file(const InputOptions& options, const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path input = options.path == "-" ? "/proc/self/fd/0" : options.path;
  const fs::path target = fs::canonical(output, ignored);
  const bool is_part = target.stem() == "data" && fs::equivalent(input, target.parent_path(), ignored);
  if (is_part || (fs::is_regular_file(input, ignored) && fs::equivalent(input, output, ignored))) {
    throw Failure("cannot write '{}': it is the recording being read; choose another path with -o", output);
  }
}

}  // namespace unspool::cli

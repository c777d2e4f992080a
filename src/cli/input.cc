#include "cli/input.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <optional>
#include <utility>

#include "profile/sample_merger.h"
#include "store/clickhouse/clickhouse.h"
#include "store/recording/recording_reader.h"
#include "store/recording/recording_writer.h"
#include "support/failure.h"
#include "support/path_claim.h"
#include "support/privilege.h"
#include "support/text.h"
#include "symbols/recorded_kernel.h"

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
  explicit NamedImport(const InputOptions& input)
      : options_(import_options(input)),
        file_(input.path),
        importer_(file_, options_),
        naming_(input.names, [this](uint64_t address) { return find_kernel_function(address); }, input.sysroot) {}

  profile::Profile& profile() { return importer_.builder().profile(); }
  void name_new_frames() { naming_.name_new_frames(importer_.builder(), importer_.origins()); }
  void finish_names() { naming_.finish(profile(), importer_.origins()); }

  void run(const std::function<void()>& after_batch) {
    importer_.run(after_batch);
    name_new_frames();
    if (!kernel_ || kernel_->has_symbols()) return;
    profile().run.notes.push_back(
        fmt::format("Kernel frames have no names: the symbols of the recorded kernel are not at hand. Read the file on "
                    "that kernel, with {} and kernel.kptr_restrict under 2, or bring its symbols with 'perf archive'.",
                    privilege_to_get("CAP_SYSLOG")));
  }

 private:
  std::string_view find_kernel_function(uint64_t address) {
    if (!kernel_) kernel_.emplace(importer_.kernel());
    return kernel_->find(address);
  }

  const collect::ImportOptions options_;
  sources::perf_data::File file_;
  collect::Importer importer_;
  std::optional<symbols::RecordedKernel> kernel_;
  Naming naming_;
};

}  // namespace

void define_perf_data_options(Command& command, InputOptions& options) {
  command.text("--event", "NAME", options.event, "For a perf.data: take this event's samples (default: all together)");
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

profile::Profile open_profile(const InputOptions& options, bool will_show_notes) {
  const bool is_perf_data = !store::is_url(options.path) && sources::perf_data::is_perf_data(options.path);
  const std::unique_ptr<store::Store> store = is_perf_data ? nullptr : open_store(options.path);
  if (!is_perf_data && (!options.event.empty() || !options.sysroot.empty() || options.unwind != "auto")) {
    throw Failure("--event, --sysroot and --unwind are for a perf.data, and '{}' is already unwound",
                  store ? store->name() : options.path);
  }
  if (store) {
    profile::Profile profile = read_store(*store, options.path, options.query, options.names);
    if (!will_show_notes) print_notes(profile.run.notes);
    return profile;
  }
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
  NamedImport import(options);
  profile::SampleMerger merger;
  import.run([&] { merger.keep_small(import.profile().samples); });
  import.finish_names();
  merger.add_note(import.profile().run);
  if (!will_show_notes) print_notes(import.profile().run.notes);
  return std::move(import.profile());
}

uint64_t import_to_recording(const InputOptions& options, const std::string& output) {
  constexpr size_t samples_per_commit = 100'000;
  const PathClaim claim(output, "choose another path with -o");
  store::RecordingWriter writer(output);
  outlast_one_interrupt(options.path);
  NamedImport import(options);
  uint64_t samples = 0;
  const auto commit = [&] {
    samples += import.profile().samples.size();
    import.name_new_frames();
    writer.commit(import.profile());
  };
  import.run([&] {
    if (import.profile().samples.size() >= samples_per_commit) commit();
  });
  commit();
  writer.publish();
  writer.close();
  import.finish_names();
  store::replace_names(output, import.profile());
  print_notes(import.profile().run.notes);
  return samples;
}

void print_notes(const std::vector<std::string>& notes) {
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

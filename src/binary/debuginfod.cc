#include "binary/debuginfod.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "binary/debuginfod_log.h"
#include "support/file.h"
#include "support/status_line.h"
#include "support/text.h"

namespace unspool::binary {
namespace {

// A recorder keeps these signals blocked, so they cannot end a download by themselves.
bool is_interrupted() {
  sigset_t pending;
  return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1);
}

std::string progress_text(std::string_view name, long done, long total) {
  constexpr double megabyte = 1e6;
  if (total <= 0) return fmt::format("unspool: asking debuginfod for {}; Ctrl-C stops", printable(name));
  return fmt::format("unspool: fetching {}: {:.1f} of {:.1f} MB; Ctrl-C stops", printable(name),
                     static_cast<double>(done) / megabyte, static_cast<double>(total) / megabyte);
}

// An empty file in the cache stands for "no such file".
void forget_miss(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::file_size(path, ignored) == 0) unlink(path.c_str());
}

}  // namespace

bool Debuginfod::is_configured() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && std::string_view(urls).find_first_not_of(' ') != std::string_view::npos;
}

Debuginfod::Debuginfod()
    : client_(library_.find<decltype(debuginfod_begin)>("debuginfod_begin")(),
              library_.find<decltype(debuginfod_end)>("debuginfod_end")) {
  if (!client_) throw Failure("cannot start a debuginfod client");
  // Left alone, the library waits three times 90 s for a silent server.
  setenv("DEBUGINFOD_TIMEOUT", "30", 0);
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
  static const auto user_data = library_.find<decltype(debuginfod_get_user_data)>("debuginfod_get_user_data");
  const auto on_progress = [](debuginfod_client* handle, long done, long total) {
    static_cast<Debuginfod*>(user_data(handle))->show_progress_(done, total);
    return is_interrupted() ? 1 : 0;
  };
  library_.find<decltype(debuginfod_set_user_data)>("debuginfod_set_user_data")(client_.get(), this);
  library_.find<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(client_.get(), on_progress);
}

Debuginfod::Answer Debuginfod::fetch(Kind kind, const std::string& build_id, std::string_view name) {
  StatusLine status;
  show_progress_ = [&](long done, long total) {
    if (status.is_due()) status.show(progress_text(name, done, total));
  };
  const std::string artifact = kind == Kind::binary ? "executable" : "debuginfo";
  const auto find = library_.find<decltype(debuginfod_find_debuginfo)>(("debuginfod_find_" + artifact).c_str());
  const Descriptor log_file(memfd_create("debuginfod", MFD_CLOEXEC));
  if (!log_file) return {.failure = error_text(), .should_ask_again = false};
  library_.find<decltype(debuginfod_set_verbose_fd)>("debuginfod_set_verbose_fd")(client_.get(), log_file.get());
  const int result = find(client_.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);

  const std::string log_text = read_file(path_in_proc(log_file)).value_or("");
  if (std::getenv("DEBUGINFOD_VERBOSE") != nullptr) write_all(STDERR_FILENO, log_text);
  const DebuginfodLog log(log_text);
  const std::string cached =
      log.cache_folder.empty() ? "" : fmt::format("{}/{}/{}", log.cache_folder, build_id, artifact);
  if (result >= 0) {
    std::optional<ElfFile> file =
        ElfFile::of(FileBytes::load(Descriptor(result)), {nullptr, fmt::format("debuginfod's copy of {}", name)});
    if (file && file->build_id() == build_id) return {std::move(file)};
    unlink(cached.c_str());  // such as a proxy's login page
    return {.failure = fmt::format("its copy of {} is damaged, or of another build", name)};
  }
  if (result == -ENOENT && log.failure.empty() && !is_interrupted()) return {};
  forget_miss(cached);
  if (is_interrupted()) return {.failure = "the download was interrupted", .should_ask_again = false};
  if (result == -ETIME || log.timed_out)
    return {.failure = "it timed out; DEBUGINFOD_TIMEOUT sets the seconds", .should_ask_again = false};
  return {.failure = log.failure.empty() ? error_text(-result) : log.failure, .should_ask_again = log.has_answer};
}

}  // namespace unspool::binary

#include "binary/debuginfod.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>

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

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Without the request's path, and without credentials.
std::string server_of(std::string_view url) {
  std::string server(url.substr(0, url.rfind("/buildid")));
  const size_t scheme_end = server.find("://");
  const size_t host = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  if (const size_t at = server.rfind('@'); at != std::string::npos && at >= host) server.erase(host, at + 1 - host);
  return server;
}

std::string explain_status(uint64_t status) {
  const bool wants_credentials = status == 401 || status == 403;
  return fmt::format("it answers with status {}{}", status,
                     wants_credentials ? "; give it credentials with DEBUGINFOD_HEADERS_FILE" : "");
}

// What libdebuginfod's verbose log says of one request. Its result does not tell: it is ENOENT for every HTTP error
// and for a refused certificate, and the library then remembers the file as absent.
struct DebuginfodLog {
  explicit DebuginfodLog(std::string_view text);

  std::string failure;      // of each server that did not say "no such file", with the cure; empty if all did
  bool has_answer = false;  // some server sent an HTTP status
  bool timed_out = false;
  std::string cache_folder;
};

// The lines that matter are "url N URL" as a request starts, and "url N MESSAGE", with libcurl's, as it fails.
DebuginfodLog::DebuginfodLog(std::string_view text) {
  std::map<uint64_t, std::string> servers;
  std::map<std::string, std::string> causes;  // by server
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_prefix(line, "checking cache dir ")) {
      cache_folder = line;
    } else if (line.starts_with("server response Timeout")) {
      timed_out = true;
    } else if (take_prefix(line, "url ")) {
      const auto [server, is_new] = servers.try_emplace(take_number(line));
      if (is_new) server->second = server_of(line);
      if (line.find("/buildid/") != std::string_view::npos) continue;  // also a file:// server's "no such file"
      if (!take_prefix(line, "The requested URL returned error: ")) {
        causes[server->second] = line;
        continue;
      }
      has_answer = true;
      if (const uint64_t status = take_number(line); status != 404 && status != 410)
        causes[server->second] = explain_status(status);
    }
  }
  for (const auto& [server, cause] : causes)
    failure += fmt::format("{}{}: {}", failure.empty() ? "" : "; ", server, cause);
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

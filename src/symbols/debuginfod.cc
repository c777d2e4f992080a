#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>

#include <csignal>
#include <cstdlib>
#include <functional>

#include "support/shared_library.h"
#include "support/status_line.h"
#include "support/text.h"

namespace unspool::symbols {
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

}  // namespace

struct Debuginfod::Client {
  SharedLibrary library{"libdebuginfod.so.1", "libdebuginfod1"};
  std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> handle{
      library.find<decltype(debuginfod_begin)>("debuginfod_begin")(),
      library.find<decltype(debuginfod_end)>("debuginfod_end")};
  std::function<void(long, long)> show_progress;
};

bool Debuginfod::is_configured() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && std::string_view(urls).find_first_not_of(' ') != std::string_view::npos;
}

Debuginfod::Debuginfod() : client_(std::make_unique<Client>()) {
  if (!client_->handle) throw Failure("cannot start a debuginfod client");
  // Left alone, the library waits three times 90 s for a silent server.
  setenv("DEBUGINFOD_TIMEOUT", "30", 0);
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
  static const auto user_data = client_->library.find<decltype(debuginfod_get_user_data)>("debuginfod_get_user_data");
  const auto on_progress = [](debuginfod_client* handle, long done, long total) {
    static_cast<Client*>(user_data(handle))->show_progress(done, total);
    return is_interrupted() ? 1 : 0;
  };
  debuginfod_client* handle = client_->handle.get();
  client_->library.find<decltype(debuginfod_set_user_data)>("debuginfod_set_user_data")(handle, client_.get());
  client_->library.find<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(handle, on_progress);
}

Debuginfod::~Debuginfod() = default;

std::optional<ElfFile> Debuginfod::fetch(Kind kind, const std::string& build_id, std::string_view name) {
  StatusLine status;
  client_->show_progress = [&](long done, long total) {
    if (status.is_due()) status.show(progress_text(name, done, total));
  };
  const auto find = client_->library.find<decltype(debuginfod_find_debuginfo)>(
      kind == Kind::binary ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
  const int result = find(client_->handle.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);
  if (result >= 0)
    return ElfFile::of(FileBytes::load(Descriptor(result)), fmt::format("debuginfod's copy of {}", name));
  if (is_interrupted()) throw Failure("the download was interrupted");
  if (result == -ENOENT) return std::nullopt;
  throw Failure("{}", result == -ETIME ? "it timed out; DEBUGINFOD_TIMEOUT sets the seconds" : error_text(-result));
}

}  // namespace unspool::symbols

#include "binary/debuginfod_log.h"

#include <fmt/core.h>

#include <cstdint>
#include <map>

#include "support/text.h"

namespace unspool::binary {
namespace {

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

}  // namespace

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

}  // namespace unspool::binary

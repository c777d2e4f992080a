#pragma once

#include <string>
#include <string_view>

namespace unspool::binary {

// What libdebuginfod's verbose log says of one request. Its result does not tell: it is ENOENT for every HTTP error
// and for a refused certificate, and the library then remembers the file as absent.
struct DebuginfodLog {
  explicit DebuginfodLog(std::string_view text);

  std::string failure;      // of each server that did not say "no such file", with the cure; empty if all did
  bool has_answer = false;  // some server sent an HTTP status
  bool timed_out = false;
  std::string cache_folder;
};

}  // namespace unspool::binary

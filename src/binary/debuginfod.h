#pragma once

#include <elfutils/debuginfod.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "binary/elf_file.h"
#include "support/shared_library.h"

namespace unspool::binary {

// The servers that DEBUGINFOD_URLS names, and their cache on this machine. Shows its progress on a terminal.
class Debuginfod {
 public:
  enum class Kind : uint8_t { debug_file, binary };

  static bool is_configured();

  // Throws Failure if the client library is missing.
  Debuginfod();
  Debuginfod(const Debuginfod&) = delete;  // the client points back to it

  // With neither a file nor a failure, every server has said that it has none.
  struct Answer {
    std::optional<ElfFile> file;  // always of the build that was asked for
    std::string failure;
    bool should_ask_again = true;  // false if no server can be reached, after a time-out, and at Ctrl-C
  };

  // The cache keeps nothing of a failure.
  Answer fetch(Kind kind, const std::string& build_id, std::string_view name);

 private:
  SharedLibrary library_{"libdebuginfod.so.1", "libdebuginfod1"};
  std::unique_ptr<debuginfod_client, void (*)(debuginfod_client*)> client_;
  std::function<void(long, long)> show_progress_;
};

}  // namespace unspool::binary

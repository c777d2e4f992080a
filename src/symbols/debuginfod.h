#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "symbols/elf_file.h"

namespace unspool::symbols {

// The servers that DEBUGINFOD_URLS names, and their cache on this machine. Shows its progress on a terminal.
class Debuginfod {
 public:
  enum class Kind : uint8_t { debug_file, binary };

  static bool is_configured();

  // Throws Failure if the client library is missing.
  Debuginfod();
  ~Debuginfod();

  // Nothing if no server has it. Throws Failure if they cannot be asked, or at Ctrl-C.
  std::optional<ElfFile> fetch(Kind kind, const std::string& build_id, std::string_view name);

 private:
  struct Client;
  std::unique_ptr<Client> client_;
};

}  // namespace unspool::symbols

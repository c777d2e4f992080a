#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binary/wanted_name.h"

namespace unspool::sources::probes {

// How a user names functions: NAME, GLOB or 0xADDRESS, each perhaps after LIBRARY: or, as in reports,
// LIBRARY+0xADDRESS.
class Pattern {
 public:
  // Throws Failure if it names nothing.
  explicit Pattern(std::string text);

  const std::string& text() const { return text_; }
  const binary::WantedName& name() const { return name_; }
  const std::string& library() const { return library_; }
  std::optional<uint64_t> address() const { return address_; }
  bool is_glob() const { return name_.text().find_first_of("*?[") != std::string::npos; }

  bool looks_in(const std::string& path, bool is_program) const;

 private:
  std::string text_;
  std::string library_;
  binary::WantedName name_;
  std::optional<uint64_t> address_;
};

}  // namespace unspool::sources::probes

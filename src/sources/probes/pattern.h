#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "binary/wanted_name.h"

namespace unspool::sources::probes {

// How a user names functions: NAME, GLOB or 0xADDRESS, each perhaps after LIBRARY: or, as in reports,
// LIBRARY+0xADDRESS. A name may be in any form in which a report prints it.
class Pattern {
 public:
  // Throws Failure if it names nothing.
  explicit Pattern(std::string text);

  const std::string& text() const { return text_; }
  const binary::WantedName& name() const { return name_; }
  const std::string& library() const { return library_; }
  std::optional<uint64_t> address() const { return address_; }
  const std::optional<binary::WantedName>& glob() const { return glob_; }

  // Whether it may be a name that no symbol has by itself: a shortened one, or one that tells apart or joins functions.
  bool may_be_made_up() const;
  bool is_printed_for(std::string_view name) const;

  bool looks_in(const std::string& path, bool is_program) const;

 private:
  std::string text_;
  std::string library_;
  binary::WantedName name_;
  std::optional<binary::WantedName> glob_;
  std::optional<uint64_t> address_;
};

}  // namespace unspool::sources::probes

#include "sources/probes/pattern.h"

#include <fnmatch.h>

#include <charconv>
#include <utility>

#include "support/failure.h"
#include "support/text.h"

namespace unspool::sources::probes {
namespace {

constexpr size_t none = std::string_view::npos;

std::optional<uint64_t> parse_address(std::string_view text) {
  uint64_t address = 0;
  if (!text.starts_with("0x")) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), address, 16);
  return end == text.end() && error == std::errc() ? std::optional(address) : std::nullopt;
}

// A colon on its own, before any bracket.
size_t end_of_library(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon != none && text.substr(colon, 2) != "::" && text.substr(0, colon).find("[abi") == none) return colon;
  const size_t plus = text.rfind('+');
  return plus != none && parse_address(text.substr(plus + 1)) ? plus : none;
}

}  // namespace

Pattern::Pattern(std::string text) : text_(std::move(text)), name_(text_) {
  if (const size_t end = end_of_library(text_); end != none) {
    library_ = text_.substr(0, end);
    name_ = binary::WantedName(text_.substr(end + 1));
  }
  if (name_.text().empty())
    throw Failure("'{}' names no function; give NAME, a glob, LIBRARY:NAME or LIBRARY:0xADDRESS", text_);
  address_ = parse_address(name_.text());
}

bool Pattern::looks_in(const std::string& path, bool is_program) const {
  if (library_.empty()) return !address_ || is_program;
  const std::string file(base_name(path));
  const auto is_stem = [&](const std::string& stem) {
    return file.starts_with(stem + ".") || file.starts_with(stem + "-");
  };
  const std::string wanted(library_.starts_with('/') ? library_ : base_name(library_));
  return path == wanted || is_stem(wanted) || is_stem("lib" + wanted) || fnmatch(wanted.c_str(), file.c_str(), 0) == 0;
}

}  // namespace unspool::sources::probes

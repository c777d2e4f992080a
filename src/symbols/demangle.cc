#include "symbols/demangle.h"

#include <optional>
#include <stdexcept>
#include <utility>

#define HAVE_DECL_BASENAME 1  // or libiberty declares one that conflicts with glibc's
#include <libiberty/demangle.h>

namespace unspool::symbols {
namespace {

std::string_view without_clone_suffixes(std::string_view symbol) {
  for (const std::string_view marker :
       {".cold", ".constprop", ".isra", ".part", ".lto_priv", ".localalias", ".llvm", ".__uniq", ".specialized"}) {
    const size_t position = symbol.find(marker, 1);
    if (position == std::string_view::npos) continue;
    // Go's names have dots too, but never a number after one.
    const std::string_view rest = symbol.substr(position + marker.size());
    const bool numbered = rest.size() > 1 && rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9';
    if (numbered || (rest.empty() && (marker == ".cold" || marker == ".localalias"))) {
      return without_clone_suffixes(symbol.substr(0, position));
    }
  }
  return symbol;
}

// A mangled name refers back to its own parts, so 300 bytes can stand for gigabytes.
constexpr size_t longest_name = 64 << 10;

void append_piece(const char* piece, size_t size, void* opaque) {
  std::string& name = *static_cast<std::string*>(opaque);
  if (name.size() + size > longest_name) throw std::length_error("name");  // libiberty has no other way to stop
  name.append(piece, size);
}

std::optional<std::string> demangle(const std::string& symbol) {
  constexpr int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
  try {
    // Rust's older names are valid C++ ones too.
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
      if (std::string name; demangler(symbol.c_str(), options, append_piece, &name) != 0) return name;
    }
  } catch (const std::length_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::string readable_name(std::string_view symbol) {
  std::string name(without_clone_suffixes(symbol.substr(0, symbol.find('@', 1))));
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  std::optional<std::string> demangled = demangle(name);
  return std::move(demangled).value_or(std::move(name));
}

}  // namespace unspool::symbols

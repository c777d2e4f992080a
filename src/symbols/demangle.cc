#include "symbols/demangle.h"

#include <cstdlib>
#include <memory>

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

}  // namespace

std::string readable_name(std::string_view symbol) {
  std::string name(without_clone_suffixes(symbol.substr(0, symbol.find('@', 1))));
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      cplus_demangle(name.c_str(), DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP), std::free);
  return demangled ? demangled.get() : name;
}

}  // namespace unspool::symbols

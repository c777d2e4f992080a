#include "binary/demangle.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

#define HAVE_DECL_BASENAME 1  // or libiberty declares one that conflicts with glibc's
#include <libiberty/demangle.h>

namespace unspool::binary {
namespace {

constexpr int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;

// A mangled name refers back to its own parts, so 300 bytes can stand for gigabytes.
constexpr size_t longest_name = 64 << 10;

void append_piece(const char* piece, size_t size, void* opaque) {
  std::string& name = *static_cast<std::string*>(opaque);
  if (name.size() + size > longest_name) throw std::length_error("name");  // libiberty has no other way to stop
  name.append(piece, size);
}

template <class Demangler>
std::optional<std::string> run(Demangler demangler, const std::string& symbol) {
  try {
    std::string name;
    if (demangler(symbol.c_str(), options, append_piece, &name) != 0) return name;
    return std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

// libiberty counts through the lifetimes of a binder ("FG" or "DG", and a number) even where it prints nothing. A real
// number has one digit at most. Spoiling the others breaks the symbol, unless they were mere letters of a name.
bool has_huge_binder(const std::string& symbol) {
  std::string spoilt = symbol;
  const auto is_digit = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  for (size_t at = symbol.find('G'); at < symbol.size() - 2; at = symbol.find('G', at + 1)) {
    if ((symbol[at - 1] == 'F' || symbol[at - 1] == 'D') && is_digit(symbol[at + 1]) && is_digit(symbol[at + 2]))
      spoilt[at] = 'Z';
  }
  return spoilt != symbol && !run(rust_demangle_callback, spoilt);
}

using PartCounts = std::unordered_map<const demangle_component*, size_t>;

// Of the tree, with each shared part counted wherever it is used, up to `longest_name`.
size_t count_parts(const demangle_component* part, PartCounts& known) {
  if (part == nullptr) return 0;
  if (const auto found = known.find(part); found != known.end()) return found->second;
  size_t inner = 0;
  switch (part->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE: break;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG: inner = count_parts(part->u.s_unary_num.sub, known); break;
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR: inner = count_parts(part->u.s_extended_operator.name, known); break;
    case DEMANGLE_COMPONENT_CTOR: inner = count_parts(part->u.s_ctor.name, known); break;
    case DEMANGLE_COMPONENT_DTOR: inner = count_parts(part->u.s_dtor.name, known); break;
    default: inner = count_parts(part->u.s_binary.left, known) + count_parts(part->u.s_binary.right, known);
  }
  return known[part] = std::min(inner + 1, longest_name);
}

// Each looks like "S_" or "S1A_", and can at most double the tree.
size_t count_references(std::string_view symbol) {
  size_t count = 0;
  for (size_t at = symbol.find('S'); at < symbol.size(); at = symbol.find('S', at)) {
    at = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    count += at < symbol.size() && symbol[at] == '_' ? 1 : 0;
  }
  return count;
}

// "sr" before a plain name has an old and a new meaning. The demangler tries both, but its tree has either.
bool has_two_readings(std::string_view symbol) {
  for (size_t at = symbol.find("sr"); at < symbol.size() - 2; at = symbol.find("sr", at + 1)) {
    if (std::string_view("NSTD").find(symbol[at + 2]) == std::string_view::npos) return true;
  }
  return false;
}

// Before it prints a pack's expansion or size, libiberty searches the whole tree below that, and prints nothing.
bool may_have_huge_pack(const std::string& symbol) {
  constexpr size_t harmless_parts = 1 << 24;
  const auto has = [&](const char* code) { return symbol.find(code) != std::string::npos; };
  if (!(has("Dp") || has("sp") || has("sZ") || has("sP"))) return false;
  if (symbol.size() <= harmless_parts >> std::min<size_t>(count_references(symbol), 32)) return false;
  if (has_two_readings(symbol)) return true;
  void* memory = nullptr;
  const demangle_component* tree = cplus_demangle_v3_components(symbol.c_str(), options, &memory);
  const std::unique_ptr<void, void (*)(void*)> owner(memory, std::free);
  PartCounts known;
  return tree == nullptr || count_parts(tree, known) == longest_name;
}

std::optional<std::string> owned(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

// In D, "Q" and a number in base 26 repeat what starts that far back. A name is short, but a type may be all up to
// here.
bool may_be_huge_in_d(std::string_view symbol) {
  constexpr uint64_t harmless_size = 1 << 24;
  std::vector<uint64_t> size_before = {0};
  for (size_t at = 0; at < symbol.size() && size_before.back() < harmless_size; ++at) {
    uint64_t back = 0;
    size_t end = at + 1;
    for (; symbol[at] == 'Q' && end < symbol.size() && back <= at &&
           std::isalpha(static_cast<unsigned char>(symbol[end])) != 0;
         ++end) {
      back = back * 26 + (std::tolower(symbol[end]) - 'a');
      if (symbol[end] >= 'a') break;
    }
    const bool is_type = back != 0 && back <= at && std::isdigit(static_cast<unsigned char>(symbol[at - back])) == 0;
    const uint64_t repeated = is_type ? size_before[at] - size_before[at - back] : (back <= at ? back : 0);
    size_before.push_back(size_before[at] + 1 + repeated);
  }
  return size_before.back() >= harmless_size;
}

std::optional<std::string> demangle(const std::string& symbol) {
  constexpr size_t longest_cpp_symbol = DEMANGLE_RECURSION_LIMIT / 2;  // libiberty's own limit, for its stack's sake
  if (symbol.starts_with("_D")) {
    if (symbol.size() > longest_cpp_symbol || may_be_huge_in_d(symbol)) return std::nullopt;
    const std::optional<std::string> name = owned(dlang_demangle(symbol.c_str(), options));
    return name && name->size() <= longest_name ? name : std::nullopt;
  }
  if (symbol.starts_with("_R") && has_huge_binder(symbol)) return std::nullopt;
  // Rust's older names are valid C++ ones too.
  if (std::optional<std::string> name = run(rust_demangle_callback, symbol)) return name;
  if (symbol.size() > longest_cpp_symbol || may_have_huge_pack(symbol)) return std::nullopt;
  return run(cplus_demangle_v3_callback, symbol);
}

}  // namespace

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

bool is_mangled(std::string_view symbol) {
  const bool is_d = symbol == "_Dmain" || (symbol.starts_with("_D") && symbol.size() > 2 &&
                                           std::isdigit(static_cast<unsigned char>(symbol[2])) != 0);
  return symbol.starts_with("_Z") || symbol.starts_with("_R") || is_d;
}

std::string readable_ada_name(std::string_view symbol) {
  const std::string name = readable_name(symbol);
  const std::optional<std::string> ada = owned(ada_demangle(name.c_str(), options));
  return ada && !ada->starts_with('<') ? *ada : name;
}

std::string readable_name(std::string_view symbol) {
  std::string name(without_clone_suffixes(symbol.substr(0, symbol.find('@', 1))));
  if (!is_mangled(name)) return name;
  std::optional<std::string> demangled = demangle(name);
  return std::move(demangled).value_or(std::move(name));
}

bool is_cold_part(std::string_view symbol) {
  return symbol.ends_with(".cold") ||
         symbol.find(".cold.", without_clone_suffixes(symbol).size()) != std::string_view::npos;
}

}  // namespace unspool::binary

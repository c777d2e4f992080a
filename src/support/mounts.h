#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "support/text.h"

namespace unspool {

struct Mount {
  std::string folder;
  std::string type;
  std::string options;
};

// The kernel writes a blank, a line break or a backslash as a backslash and three octal digits.
inline std::string unescape_mount_field(std::string_view field) {
  std::string text(take_until(field, '\\'));
  while (!field.empty()) {
    const std::string_view piece = take_until(field, '\\');
    std::string_view digits = piece.substr(0, 3);
    const std::string_view rest = piece.substr(digits.size());
    text.append(1, static_cast<char>(take_number(digits, 8))).append(rest);
  }
  return text;
}

inline std::vector<Mount> parse_mounts(std::string_view table) {
  std::vector<Mount> mounts;
  while (!table.empty()) {
    std::string_view line = take_until(table, '\n');
    const auto field = [&] { return unescape_mount_field(take_until(line, ' ')); };
    field();
    mounts.push_back({field(), field(), field()});
  }
  return mounts;
}

inline std::vector<Mount> list_mounts() { return parse_mounts(read_file("/proc/self/mounts").value_or("")); }

}  // namespace unspool

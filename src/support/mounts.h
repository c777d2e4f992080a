#pragma once

#include <string>
#include <vector>

#include "support/file.h"
#include "support/text.h"

namespace unspool {

struct Mount {
  std::string folder;
  std::string type;
  std::string options;
};

inline std::vector<Mount> list_mounts() {
  std::vector<Mount> mounts;
  const std::string table = read_file("/proc/self/mounts").value_or("");
  for (std::string_view rest = table; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const auto field = [&] { return std::string(take_until(line, ' ')); };
    field();
    mounts.push_back({field(), field(), field()});
  }
  return mounts;
}

}  // namespace unspool

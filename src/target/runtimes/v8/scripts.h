#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "target/runtimes/v8/heap.h"

namespace unspool::target::v8 {

struct Script {
  int32_t id = 0;
  std::string file;
  int32_t line_offset = 0;
  std::vector<uint32_t> line_starts;  // empty if its source cannot be read

  // A position counts UTF-16 code units. 0 if the line is not known.
  uint32_t line_of(int64_t position) const;
};

// V8 finds the ends of lines only on demand, so they are counted here.
class Scripts {
 public:
  explicit Scripts(Heap& heap) : heap_(heap) {}

  // Null unless there is one.
  std::shared_ptr<const Script> at(uint64_t object);

 private:
  Heap& heap_;
  std::map<std::pair<uint64_t, int32_t>, std::shared_ptr<const Script>> scripts_;  // by address and id
};

}  // namespace unspool::target::v8

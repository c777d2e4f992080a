#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace unspool::target {

// One reading of a thread's `status` in /proc.
class ProcStatus {
 public:
  explicit ProcStatus(pid_t tid);
  ProcStatus(pid_t pid, pid_t tid);  // empty if the thread is of another process

  bool empty() const { return text_.empty(); }  // the thread has gone
  bool has(std::string_view name) const { return !field(name).empty(); }

  // The last of the field's numbers, which for ids by namespace is that in the thread's own.
  uint64_t number(std::string_view name, uint64_t otherwise = 0) const;

  // By the letters of proc(5).
  bool is_in_state(std::string_view letters) const { return field("State").find_first_of(letters) == 0; }

 private:
  std::string_view field(std::string_view name) const;

  std::string text_;
};

}  // namespace unspool::target

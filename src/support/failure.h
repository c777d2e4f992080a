#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace unspool {

// The tool's one way to fail. The message names the cause and, where there is one, the cure; main() prints it and
// exits with status 2.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

inline std::string error_text(int error = errno) { return std::generic_category().message(error); }

}  // namespace unspool

#pragma once

#include <functional>
#include <string>

namespace unspool {

// Takes a sentence on a trouble that does not stop the work.
using Warn = std::function<void(const std::string&)>;

}  // namespace unspool

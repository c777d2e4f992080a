#pragma once

// OpenTelemetry's attributes, by its semantic conventions.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace unspool::profile::otlp {

// Keys and text may hold any bytes.
using Attributes = std::map<std::string, std::variant<std::string, int64_t>>;

// Reads "KEY=VALUE,KEY=VALUE" from a variable, where a value may have %XX. Throws a Failure that shows none of it.
std::vector<std::pair<std::string, std::string>> pairs_in_variable(const std::string& name);

// Describes what was profiled.
class Resources {
 public:
  // Reads OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. Throws Failure.
  Resources();

  // From a store's labels, such as "host", "executable" and "service". They take precedence over the variables.
  Attributes of(const std::map<std::string, std::string>& labels) const;

 private:
  Attributes defaults_;
};

}  // namespace unspool::profile::otlp

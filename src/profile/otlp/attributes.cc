#include "profile/otlp/attributes.h"

#include <algorithm>
#include <optional>

#include "support/environment.h"
#include "support/failure.h"
#include "support/percent_encoding.h"
#include "support/text.h"

namespace unspool::profile::otlp {
namespace {

constexpr const char* service_name = "service.name";

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Empty for a label that has no convention. LXC's and systemd's containers have a name in place of an id, and so may
// a pod that is given as a label.
std::string_view conventional_key(std::string_view label, std::string_view value) {
  constexpr size_t shortest_id = 32;
  const bool is_id = value.size() >= shortest_id && value.find_first_not_of("0123456789abcdef-") == std::string::npos;
  if (label == "container") return is_id ? "container.id" : "container.name";
  if (label == "pod") return is_id ? "k8s.pod.uid" : "k8s.pod.name";
  static const std::map<std::string_view, std::string_view> keys = {{"cgroup", "process.linux.cgroup"},
                                                                    {"executable", "process.executable.name"},
                                                                    {"host", "host.name"},
                                                                    {"service", service_name},
                                                                    {"unit", "systemd.unit.name"}};
  const auto found = keys.find(label);
  return found != keys.end() ? found->second : "";
}

}  // namespace

std::vector<std::pair<std::string, std::string>> pairs_in_variable(const std::string& name) {
  const std::string text = environment_variable(name);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view entry = trimmed(take_until(rest, ','));
    if (entry.empty()) continue;
    if (entry.starts_with('=') || entry.find('=') == std::string_view::npos) {
      throw Failure("entry {} of {} is not KEY=VALUE; write a comma within a value as %2C", pairs.size() + 1, name);
    }
    const std::string_view key = trimmed(take_until(entry, '='));
    const std::optional<std::string> value = percent_decoded(trimmed(entry));
    if (!value)
      throw Failure("entry {} of {} has a % without two hex digits; write a % as %25", pairs.size() + 1, name);
    pairs.emplace_back(percent_decoded(key).value_or(std::string(key)), *value);
  }
  return pairs;
}

Resources::Resources() {
  for (const auto& [key, value] : pairs_in_variable("OTEL_RESOURCE_ATTRIBUTES")) {
    if (!value.empty()) defaults_[key] = value;
  }
  if (const std::string name = environment_variable("OTEL_SERVICE_NAME"); !name.empty()) defaults_[service_name] = name;
}

Attributes Resources::of(const std::map<std::string, std::string>& labels) const {
  Attributes attributes;
  for (const auto& [label, value] : labels) {
    if (value.empty()) continue;
    // A label that is spelled as an attribute wins over one that is translated to it.
    if (const std::string_view key = conventional_key(label, value); key.empty()) {
      attributes[label] = value;
    } else {
      attributes.emplace(key, value);
    }
  }
  attributes.insert(defaults_.begin(), defaults_.end());
  const auto executable = labels.find("executable");
  const bool has_executable = executable != labels.end() && !executable->second.empty();
  attributes.emplace(service_name, has_executable ? executable->second : "unknown_service");
  return attributes;
}

}  // namespace unspool::profile::otlp

// Work for the compiler: templates to instantiate, and plenty of code to optimise.

#include <map>
#include <regex>
#include <string>

std::map<std::string, int> count_matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  std::map<std::string, int> counts;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match) {
    ++counts[match->str()];
  }
  return counts;
}

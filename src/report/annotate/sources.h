#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/annotate/draft.h"

namespace unspool::report {

// The source files of one module, each read when it is first asked for.
class Sources {
 public:
  // Without `reads`, no file has text or a caveat.
  Sources(const Profile& profile, ModuleId module, const Listing& listing, bool reads);

  const SourceText& file(std::string_view path);

  // Printable, and with spaces for tabs. Empty if the line is not at hand.
  std::string line(const Place& place);

  // A sentence for each caveat of the files that were asked for since the last call.
  std::vector<std::string> take_notes();

 private:
  const Listing& listing_;
  bool reads_;
  std::map<std::string_view, uint32_t> last_lines_;
  std::map<std::string_view, SourceText> files_;
  std::vector<const SourceText*> asked_for_;
};

}  // namespace unspool::report

#include "profile/query/pattern.h"

#include <re2/re2.h>

#include "support/failure.h"
#include "support/text.h"

namespace unspool::profile {

Pattern::Pattern(std::string_view flag, const std::string& expression)
    : compiled_(std::make_shared<RE2>(expression, RE2::Quiet)) {
  if (compiled_->ok()) return;
  throw Failure(R"(cannot use {} '{}': {}; write it in RE2's syntax, with \ before a literal ( ) [ {{ * + or ?)", flag,
                printable(expression), printable(compiled_->error()));
}

bool Pattern::occurs_in(const std::string& text) const { return RE2::PartialMatch(text, *compiled_); }

}  // namespace unspool::profile

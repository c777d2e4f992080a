#pragma once

#include <string>
#include <string_view>

#include "store/http.h"

namespace unspool::store {

// The body of an answer with status 200. A server that fails after it has sent that status appends its exception to
// the rows, so the end is held back until it is known to be rows.
class AnswerBody {
 public:
  // With an empty `take_rows`, the statement has no result, and any text in the body is an error.
  explicit AnswerBody(TakeBytes take_rows) : take_rows_(std::move(take_rows)) {}

  void add(std::string_view piece);

  // The error that ends the body, or nothing.
  std::string_view error() const;

  // Passes on the rest of the rows.
  void finish();

 private:
  TakeBytes take_rows_;
  std::string held_;
};

}  // namespace unspool::store

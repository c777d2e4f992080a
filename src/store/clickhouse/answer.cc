#include "store/clickhouse/answer.h"

#include <algorithm>

namespace unspool::store {
namespace {

constexpr size_t longest_exception = 64 << 10;  // with its stack trace

// "Code: 241. DB::Exception: ", "Code: 241, e.displayText() = DB::Exception: " or "std::exception. Code: 1001, ".
// A function's name may hold "DB::Exception" too, when ClickHouse itself is profiled.
bool has_exception_at(std::string_view text, size_t code) {
  constexpr size_t nearby = 64;
  const size_t digits = code + std::string_view("Code: ").size();
  const size_t end = text.find_first_not_of("0123456789", digits);
  return end != digits && end != std::string_view::npos && (text[end] == '.' || text[end] == ',') &&
         text.substr(code - std::min(code, nearby), 2 * nearby).find("xception") != std::string_view::npos;
}

}  // namespace

void AnswerBody::add(std::string_view piece) {
  if (!take_rows_ && held_.size() > longest_exception) return;
  held_ += piece;
  if (!take_rows_ || held_.size() < 2 * longest_exception) return;
  const size_t rows = held_.size() - longest_exception;
  take_rows_(std::string_view(held_).substr(0, rows));
  held_.erase(0, rows);
}

std::string_view AnswerBody::error() const {
  const std::string_view text = held_;
  if (!take_rows_) return text.substr(std::min(text.find_first_not_of(" \r\n"), text.size()));
  if (!text.ends_with('\n')) return {};
  for (size_t code = text.find("Code: "); code != std::string_view::npos; code = text.find("Code: ", code + 1)) {
    if (has_exception_at(text, code)) return text.substr(code);
  }
  return {};
}

void AnswerBody::finish() {
  if (take_rows_ && !held_.empty()) take_rows_(held_);
}

}  // namespace unspool::store

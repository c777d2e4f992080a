#include "symbols/crash_report.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <utility>

namespace unspool::symbols {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t longest_build_id = 128;
constexpr size_t longest_path = 4096;
constexpr size_t longest_prefix = 512;
constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";
constexpr std::string_view build_id_mark = " build-id ";
constexpr std::string_view syslog_break = "#012";
constexpr std::string_view indent = "    ";

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::string_view take_all(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<uint64_t> take_hex(std::string_view& text) {
  const std::string_view digits = take_all(text, hex_digits);
  uint64_t value = 0;
  if (std::from_chars(digits.begin(), digits.end(), value, 16).ec != std::errc()) return std::nullopt;
  return value;
}

// A line without its colour codes, and the way back to offsets in the line.
class Uncoloured {
 public:
  explicit Uncoloured(std::string_view line) {
    for (std::string_view rest = line; !rest.empty();) {
      std::string_view code = rest;
      if (skip(code, "\033[") && (take_all(code, "0123456789;:"), skip(code, "m") || skip(code, "K"))) {
        rest = code;
        shifts_.emplace_back(text_.size(), line.size() - rest.size() - text_.size());
        continue;
      }
      const std::string_view run = rest.substr(0, rest.find('\033', 1));
      text_ += run;
      rest.remove_prefix(run.size());
    }
  }

  std::string_view text() const { return text_; }

  size_t offset_in_line(size_t offset) const {
    const auto after = std::ranges::upper_bound(shifts_, offset, {}, &std::pair<size_t, size_t>::first);
    return offset + (after == shifts_.begin() ? 0 : after[-1].second);
  }

 private:
  std::string text_;
  std::vector<std::pair<size_t, size_t>> shifts_;  // from this offset on, so many bytes are left out
};

// Removes "#3 0x00007f12345678ab ".
bool take_head(std::string_view& text) {
  return skip(text, "#") && !take_all(text, decimal_digits).empty() && !take_all(text, " ").empty() &&
         skip(text, "0x") && take_hex(text) && skip(text, " ");
}

size_t find_head(std::string_view text, size_t from) {
  for (size_t at = text.find('#', from); at != npos; at = text.find('#', at + 1)) {
    if (std::string_view rest = text.substr(at); take_head(rest)) return at;
  }
  return text.size();
}

// A path may have "+0x" in it, so the offset is the one before the build id, or else the first that ends a word.
size_t find_offset(std::string_view text) {
  size_t first = npos;
  for (size_t at = text.find("+0x"); at != npos; at = text.find("+0x", at + 1)) {
    std::string_view rest = text.substr(at + 3);
    if (!take_hex(rest)) continue;
    if (rest.starts_with(build_id_mark)) return at;
    if (first == npos && (rest.empty() || rest.substr(0, 1).find_first_of(" \t\r\n\"\\#") == 0)) first = at;
  }
  return first;
}

// Removes the frame that `text` starts with.
std::optional<ReportedFrame> take_frame(std::string_view& text) {
  ReportedFrame frame;
  take_head(text);
  if (!skip(text, "??")) {
    const size_t plus = text.find("+0x");
    if (plus == npos || text.starts_with("in ")) return std::nullopt;  // the latter is gdb's or a sanitizer's
    frame.symbol = text.substr(0, plus);
    text.remove_prefix(plus + 3);
    if (!take_hex(text)) return std::nullopt;
  }
  const size_t path_size = skip(text, " in ") ? find_offset(text) : npos;
  if (path_size > longest_path) return std::nullopt;
  frame.path = text.substr(0, path_size);
  text.remove_prefix(path_size + 3);
  frame.address = take_hex(text).value_or(0);
  if (skip(text, build_id_mark)) {
    const std::string_view digits = take_all(text, hex_digits);
    if (digits.size() <= longest_build_id && digits.size() >= 4) frame.build_id = digits;
    for (char& digit : frame.build_id) digit = static_cast<char>(std::tolower(digit));
  }
  bool is_interrupted = false;
  do {
    is_interrupted |= skip(text, " [interrupted]");
  } while (skip(text, " [derived]") || skip(text, " [guessed]"));
  if (!is_interrupted && frame.address != 0) --frame.address;
  return frame;
}

// Of the quotation marks that no backslash escapes.
std::vector<size_t> find_quotes(std::string_view text) {
  std::vector<size_t> quotes;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') quotes.push_back(at);
  }
  return quotes;
}

std::string unescaped(std::string_view text) {
  std::string result;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("\\/") || text.starts_with("\\\\") || text.starts_with("\\\"")) text.remove_prefix(1);
    result += text[0];
  }
  return result;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result;
}

}  // namespace

std::vector<ReportedFrame> find_reported_frames(std::string_view line) {
  std::vector<ReportedFrame> frames;
  if (line.size() > longest_report_line || line.find("0x") == npos) return frames;
  const Uncoloured plain(line);
  const std::string_view text = plain.text();
  const std::vector<size_t> quotes = find_quotes(text);
  for (size_t start = find_head(text, 0), next = 0; start < text.size(); start = next) {
    next = find_head(text, start + 1);
    const auto closing = std::ranges::upper_bound(quotes, start);
    const bool is_quoted = (closing - quotes.begin()) % 2 == 1 && closing != quotes.end();
    const size_t limit = is_quoted ? std::min(next, *closing) : next;
    std::string_view rest = text.substr(start, limit - start);
    std::optional<ReportedFrame> frame = take_frame(rest);
    if (!frame) continue;
    frame->start = plain.offset_in_line(start);
    frame->end = plain.offset_in_line(limit - rest.size());
    frame->is_quoted = is_quoted;
    if (is_quoted) frame->path = unescaped(frame->path);
    frames.push_back(std::move(*frame));
  }
  return frames;
}

std::string annotate_line(std::string_view line, std::span<const ReportedFrame> frames, const DescribeFrame& describe) {
  if (frames.empty()) return std::string(line);
  const std::string_view ending = line.ends_with("\r\n") ? "\r\n" : "\n";
  const size_t body_size = line.size() - (line.ends_with(ending) ? ending.size() : 0);
  const std::string_view prefix = line.substr(0, frames[0].start <= longest_prefix ? frames[0].start : 0);
  const std::string_view colour_off = prefix.find('\033') != npos ? "\033[0m" : "";
  const bool has_syslog_breaks = line.find(syslog_break) != npos;

  std::string result;
  std::string new_lines;
  size_t copied = 0;
  for (const ReportedFrame& frame : frames) {
    result += line.substr(copied, frame.end - copied);
    copied = frame.end;
    for (const std::string& text : describe(frame)) {
      if (frame.is_quoted) {
        result.append("\\n  ").append(indent).append(escaped(text));
      } else if (has_syslog_breaks) {
        result.append(syslog_break).append("  ").append(indent).append(text);
      } else {
        new_lines.append(ending).append(prefix).append(indent).append(text).append(colour_off);
      }
    }
  }
  return result.append(line.substr(copied, body_size - copied)).append(new_lines).append(line.substr(body_size));
}

}  // namespace unspool::symbols

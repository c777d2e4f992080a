#include "store/otlp/response.h"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "support/clock.h"
#include "support/text.h"

namespace unspool::store::otlp {
namespace {

using Kind = Response::Kind;

constexpr int64_t longest_retry_after_seconds = 3600;

// Both google.rpc.Status and ExportProfilesPartialSuccess.
struct NumberAndText {
  uint64_t number = 0;
  std::string text;
};

// These two throw protozero::exception.
NumberAndText read_number_and_text(protozero::pbf_reader message) {
  NumberAndText fields;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case protozero::tag_and_type(1, protozero::pbf_wire_type::varint): fields.number = message.get_uint64(); break;
      case protozero::tag_and_type(2, protozero::pbf_wire_type::length_delimited):
        fields.text = message.get_string();
        break;
      default: message.skip();
    }
  }
  return fields;
}

NumberAndText read_partial_success(protozero::pbf_reader message) {
  NumberAndText fields;
  while (message.next(1, protozero::pbf_wire_type::length_delimited))
    fields = read_number_and_text(message.get_message());
  return fields;
}

std::optional<NumberAndText> try_to_read(NumberAndText (*read)(protozero::pbf_reader), const HttpReply& reply) {
  try {
    return reply.is_too_large ? std::nullopt : std::optional(read(protozero::pbf_reader(reply.body)));
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::string header_of(const HttpReply& reply, const char* name) {
  const auto found = reply.headers.find(name);
  return found != reply.headers.end() ? found->second.substr(0, found->second.find_last_not_of(" \t") + 1) : "";
}

// In any of HTTP's three forms.
std::optional<int64_t> read_date(const std::string& text) {
  for (const char* format : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"}) {
    std::tm parts = {};
    if (strptime(text.c_str(), format, &parts) == text.c_str() + text.size()) return timegm(&parts);
  }
  return std::nullopt;
}

// A date is on the server's clock.
uint64_t read_retry_after(const HttpReply& reply, int64_t now) {
  const std::string text = header_of(reply, "retry-after");
  int64_t seconds = 0;
  if (const std::optional<int64_t> date = read_date(text)) {
    seconds = *date - read_date(header_of(reply, "date")).value_or(now);
  } else if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec == std::errc::result_out_of_range) {
    seconds = longest_retry_after_seconds;
  }
  return std::clamp<int64_t>(seconds, 0, longest_retry_after_seconds) * second;
}

// A server may cut or escape a secret that it repeats, so any long piece of one is hidden too.
std::string excerpt(std::string_view text, std::span<const std::string> secrets) {
  constexpr size_t longest = 400;
  constexpr size_t piece_size = 6;
  text = text.substr(0, longest + piece_size);
  std::vector<bool> is_hidden(text.size());
  for (const std::string& secret : secrets) {
    const size_t size = std::min(secret.size(), piece_size);
    for (size_t at = 0; size > 0 && at + size <= text.size(); ++at) {
      if (secret.find(text.substr(at, size)) != std::string::npos)
        std::fill_n(is_hidden.begin() + static_cast<ptrdiff_t>(at), size, true);
    }
  }
  std::string shown;
  for (size_t at = 0; at < std::min(text.size(), longest); ++at) {
    if (!is_hidden[at]) {
      shown += text[at] == '\n' || text[at] == '\r' ? ' ' : text[at];
    } else if (at == 0 || !is_hidden[at - 1]) {
      shown += "***";
    }
  }
  shown.resize(shown.find_last_not_of(" .") + 1);
  return printable(shown);
}

Kind kind_of_failure(long status) {
  switch (status) {
    case 0:
    case 429:
    case 502:
    case 503:
    case 504: return Kind::retry;
    case 401:
    case 403:
    case 404:
    case 405:
    case 407:
    case 415:
    case 501: return Kind::misdirected;
    default: return status / 100 == 3 ? Kind::misdirected : Kind::refused;
  }
}

}  // namespace

Response Response::read(const HttpReply& reply, std::span<const std::string> secrets, int64_t now) {
  Response response = {.status = reply.status};
  const std::string type = header_of(reply, "content-type");
  // Some text is well-formed protobuf by chance.
  const bool is_page = type.starts_with("text/html");
  const bool is_text = reply.status == 0 || is_page ||
                       (!reply.body.empty() && (type.starts_with("text/") || type.find("json") != std::string::npos));
  const bool is_success = reply.status / 100 == 2;
  const std::optional<NumberAndText> fields =
      is_text ? std::nullopt : try_to_read(is_success ? read_partial_success : read_number_and_text, reply);
  response.text = excerpt(fields ? fields->text : reply.body, secrets);
  if (!is_success) {
    response.kind = kind_of_failure(reply.status);
    if (response.kind == Kind::retry) response.retry_after_ns = read_retry_after(reply, now);
  } else if (!fields) {
    response.kind = is_page && !reply.body.empty() ? Kind::misdirected : Kind::unclear;
  } else if (fields->number > 0) {
    response.kind = Kind::partial;
    response.rejected_profiles = fields->number;
  }
  return response;
}

}  // namespace unspool::store::otlp

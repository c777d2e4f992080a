#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "store/http.h"

namespace unspool::store::otlp {

// What a reply means, by the rules of OTLP over HTTP.
struct Response {
  // Only after `retry` may the request be sent again.
  enum class Kind : uint8_t {
    accepted,  // a text is a warning
    partial,   // some profiles were rejected
    unclear,   // a status of success, with a body that is no response of OTLP's
    retry,
    refused,      // for what it holds
    misdirected,  // for its address or its credentials, as any other would be
  };

  // `now` is in Unix seconds.
  static Response read(const HttpReply& reply, std::span<const std::string> secrets, int64_t now);

  Kind kind = Kind::accepted;
  long status = 0;
  uint64_t rejected_profiles = 0;
  uint64_t retry_after_ns = 0;
  std::string text;  // the start of what the server says or of why it says nothing: printable, and without the secrets
};

}  // namespace unspool::store::otlp

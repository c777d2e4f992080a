#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/http.h"

namespace unspool::store::otlp {

// Where and how to send, from a URL and the variables OTEL_EXPORTER_OTLP_*.
struct Settings {
  // Throws a Failure that shows neither the URL nor a header.
  static Settings read(std::string_view url);

  std::string name;     // for messages. A path of the user's own may hold a token, and is left out.
  HttpRequest request;  // but for its body
  bool uses_gzip = true;
  std::vector<std::string> secrets;  // which a server might repeat
};

}  // namespace unspool::store::otlp

#include "store/clickhouse/address.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "store/clickhouse/clickhouse.h"
#include "store/clickhouse/http.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace unspool::store {
namespace {

void require(bool condition, const char* fault) {
  if (!condition) throw Failure("the store's URL {}; write http(s)://HOST[:PORT][/DATABASE][?cluster=NAME]", fault);
}

bool parses_whole(std::string_view text, auto& number, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size();
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte == '%') {
      require(i + 2 < text.size() && parses_whole(text.substr(i + 1, 2), byte, 16), "has a % without two hex digits");
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void check_host_and_port(std::string_view text) {
  const bool is_ipv6 = text.starts_with('[');
  const size_t end = is_ipv6 ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string_view marks = is_ipv6 ? "[]:." : "-_.";
  const auto fits = [&](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  };
  require(end > 0 && std::ranges::all_of(text.substr(0, end), fits), "has no proper host");
  uint16_t port = 0;
  require(end == text.size() || (text[end] == ':' && parses_whole(text.substr(end + 1), port, 10) && port != 0),
          "has no proper port");
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Address Address::parse(std::string_view url) {
  std::string_view parameters = url;
  std::string_view rest = take_until(parameters, '?');
  if (url.find('@') != std::string_view::npos || parameters.find("password=") != std::string_view::npos ||
      parameters.find("user=") != std::string_view::npos) {
    throw Failure(
        "the store's URL holds credentials, which others can see; put them in UNSPOOL_USER, and UNSPOOL_PASSWORD or "
        "UNSPOOL_PASSWORD_FILE");
  }
  require(is_url(rest), "is neither http nor https");
  require(url.find('#') == std::string_view::npos, "has a #");

  Address address;
  const std::string_view scheme = rest.substr(0, rest.find("//") + 2);
  rest.remove_prefix(scheme.size());
  const std::string_view host = take_until(rest, '/');
  check_host_and_port(host);
  address.server = fmt::format("{}{}", scheme, host);

  const std::string_view database = take_until(rest, '/');
  require(rest.empty(), "has more than a database in its path");
  if (!database.empty()) address.database = percent_decoded(database);

  if (!parameters.empty()) {
    require(take_until(parameters, '=') == "cluster" && parameters.find('&') == std::string_view::npos,
            "has a parameter other than cluster");
    require(!parameters.empty(), "has no name for the cluster");
    address.cluster = percent_decoded(parameters);
  }
  return address;
}

std::string Address::url() const { return server + "/" + percent_encoded(database); }

Credentials Credentials::from_environment() {
  Credentials credentials = {variable("UNSPOOL_USER"), variable("UNSPOOL_PASSWORD")};
  if (const std::string path = variable("UNSPOOL_PASSWORD_FILE"); !path.empty()) {
    if (!credentials.password.empty()) throw Failure("set UNSPOOL_PASSWORD or UNSPOOL_PASSWORD_FILE, not both");
    const auto text = read_file(path);
    // The value is not shown, in case it is the password itself.
    if (!text) throw Failure("cannot read the file that UNSPOOL_PASSWORD_FILE names: {}", error_text());
    credentials.password = text->substr(0, text->find_first_of("\r\n"));
  }
  if (credentials.user.empty() && !credentials.password.empty()) credentials.user = "default";
  return credentials;
}

}  // namespace unspool::store

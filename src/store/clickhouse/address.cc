#include "store/clickhouse/address.h"

#include <arpa/inet.h>
#include <strings.h>

#include "store/http.h"
#include "support/environment.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/percent_encoding.h"
#include "support/text.h"

namespace unspool::store {
namespace {

void require(bool condition, const char* fault) {
  if (!condition) throw Failure("the store's URL {}; write http(s)://HOST[:PORT][/DATABASE][?cluster=NAME]", fault);
}

std::string decoded(std::string_view text) {
  const std::optional<std::string> bytes = percent_decoded(text);
  require(bytes.has_value(), "has a % without two hex digits");
  return bytes.value_or("");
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
  const char* fault = fault_in_host_and_port(host);
  require(fault == nullptr, fault);
  address.server = fmt::format("{}{}", scheme, host);

  const std::string_view database = take_until(rest, '/');
  require(rest.empty(), "has more than a database in its path");
  if (!database.empty()) address.database = decoded(database);

  if (!parameters.empty()) {
    require(take_until(parameters, '=') == "cluster" && parameters.find('&') == std::string_view::npos,
            "has a parameter other than cluster");
    require(!parameters.empty(), "has no name for the cluster");
    address.cluster = decoded(parameters);
  }
  return address;
}

std::string Address::url() const { return server + "/" + percent_encoded(database); }

bool Address::is_exposed() const {
  constexpr std::string_view plain = "http://";
  if (!server.starts_with(plain)) return false;
  std::string_view rest = std::string_view(server).substr(plain.size());
  if (rest.starts_with('[')) {
    in6_addr address = {};
    const std::string host(take_until(rest, ']').substr(1));
    return inet_pton(AF_INET6, host.c_str(), &address) != 1 || !IN6_IS_ADDR_LOOPBACK(&address);
  }
  in_addr address = {};
  const std::string host(take_until(rest, ':'));
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 != IN_LOOPBACKNET;
  return strcasecmp(host.c_str(), "localhost") != 0;
}

Credentials Credentials::from_environment() {
  Credentials credentials = {environment_variable("UNSPOOL_USER"), environment_variable("UNSPOOL_PASSWORD")};
  if (const std::string path = environment_variable("UNSPOOL_PASSWORD_FILE"); !path.empty()) {
    if (!credentials.password.empty()) throw Failure("set UNSPOOL_PASSWORD or UNSPOOL_PASSWORD_FILE, not both");
    const auto text = read_file(path);
    // The value is not shown, in case it is the password itself.
    if (!text) throw Failure("cannot read the file that UNSPOOL_PASSWORD_FILE names: {}", error_text());
    credentials.password = text->substr(0, text->find_first_of("\r\n"));
  }
  if (credentials.user.empty() && !credentials.password.empty()) credentials.user = "default";
  return credentials;
}

void check_password_route(std::string_view url, const Warn& warn) {
  const Address address = Address::parse(url);
  if (address.is_exposed() && !Credentials::from_environment().password.empty())
    warn(fmt::format("The password goes to {} unencrypted; use https.", address.server));
}

}  // namespace unspool::store

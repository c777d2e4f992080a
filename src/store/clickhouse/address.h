#pragma once

#include <string>
#include <string_view>

#include "support/warning.h"

namespace unspool::store {

struct Address {
  std::string server;  // http(s)://HOST[:PORT]
  std::string database = "unspool";
  std::string cluster;  // empty if the URL names none

  // Throws Failure, which never repeats the URL: a malformed one may hold a password anywhere.
  static Address parse(std::string_view url);

  // Without the cluster.
  std::string url() const;

  // Whether requests cross a network unencrypted.
  bool is_exposed() const;
};

struct Credentials {
  std::string user;  // empty for the server's default, with no password
  std::string password;

  // From UNSPOOL_USER, and UNSPOOL_PASSWORD or UNSPOOL_PASSWORD_FILE. Throws Failure.
  static Credentials from_environment();
};

// Warns if the password would be sent to that store in the clear. Throws Failure.
void check_password_route(std::string_view url, const Warn& warn);

}  // namespace unspool::store

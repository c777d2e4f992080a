#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::store {

// Takes the pieces of a body as they come. What it throws ends the request, and is passed on.
using TakeBytes = std::function<void(std::string_view)>;

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  std::string user;  // empty for none
  std::string password;
  std::chrono::seconds longest_silence{60};
  TakeBytes take_answer;  // if given, it gets the body of a reply with status 200
};

struct HttpReply {
  long status = 0;  // 0 if no whole reply came; then the body says why
  std::string body;
  std::map<std::string, std::string> headers;  // and trailers, by their names in lower case
};

// Keeps its connection between requests. It verifies certificates, against SSL_CERT_FILE or SSL_CERT_DIR if they are
// set, and follows no redirection.
class HttpClient {
 public:
  // Throws Failure without libcurl. `should_stop` may be empty.
  explicit HttpClient(std::function<bool()> should_stop);
  ~HttpClient();

  HttpReply post(const HttpRequest& request);

 private:
  std::function<bool()> should_stop_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

std::string percent_encoded(std::string_view text);

}  // namespace unspool::store

#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::store {

inline bool is_url(std::string_view text) { return text.starts_with("http://") || text.starts_with("https://"); }

// Takes the pieces of a body as they come. What it throws ends the request, and is passed on.
using TakeBytes = std::function<void(std::string_view)>;

// Paths of PEM files. Each is empty for none.
struct TlsFiles {
  std::string authority;  // in place of SSL_CERT_FILE
  std::string client_certificate;
  std::string client_key;
};

// For the message of a connection that has failed.
struct HttpAdvice {
  const char* usual_ports;
  const char* authority_variable;
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  std::string user;  // empty for none
  std::string password;
  std::chrono::seconds longest_silence{60};
  TakeBytes take_answer;                 // if given, it gets the body of a reply with status 200
  std::chrono::milliseconds timeout{0};  // for the whole request; 0 for none
  size_t most_reply_bytes = 4 << 20;     // unpacked, with the headers, and without what `take_answer` gets
  TlsFiles tls;
};

struct HttpReply {
  long status = 0;  // 0 if no whole reply came; then the body says why
  std::string body;
  std::map<std::string, std::string> headers;  // and trailers, by their names in lower case
  bool is_too_large = false;                   // then this is only its start
};

// Keeps its connection between requests. It verifies certificates, against SSL_CERT_FILE or SSL_CERT_DIR if they are
// set, and follows no redirection.
class HttpClient {
 public:
  // Throws Failure without libcurl. `should_stop` may be empty.
  HttpClient(HttpAdvice advice, std::function<bool()> should_stop);
  ~HttpClient();

  HttpReply post(const HttpRequest& request);

 private:
  HttpAdvice advice_;
  std::function<bool()> should_stop_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

// What is wrong with HOST[:PORT], as a clause that follows "the URL", or null.
const char* fault_in_host_and_port(std::string_view text);

}  // namespace unspool::store

#include "store/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <exception>

#include "support/environment.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace unspool::store {
namespace {

constexpr long connect_seconds = 10;
constexpr long receive_buffer_bytes = 256 << 10;

// The tarball has the first, and Debian's libdebuginfod brings the second.
SharedLibrary load_curl() {
  try {
    return {"libcurl.so.4", "libcurl4"};
  } catch (const Failure&) {
    return {"libcurl-gnutls.so.4", "libcurl3-gnutls"};
  }
}

struct Curl {
  Curl() {
    if (library.find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT) != CURLE_OK)
      throw Failure("cannot start libcurl");
  }

  SharedLibrary library = load_curl();
  decltype(&curl_easy_init) open = library.find<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_cleanup) close = library.find<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(&curl_easy_reset) reset = library.find<decltype(curl_easy_reset)>("curl_easy_reset");
  decltype(&curl_easy_setopt) set = library.find<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = library.find<decltype(curl_easy_perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = library.find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_strerror) explain = library.find<decltype(curl_easy_strerror)>("curl_easy_strerror");
  decltype(&curl_slist_append) append = library.find<decltype(curl_slist_append)>("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = library.find<decltype(curl_slist_free_all)>("curl_slist_free_all");
};

const Curl& curl() {
  static const Curl loaded;
  return loaded;
}

struct Reception {
  void* handle = nullptr;
  const HttpRequest& request;
  HttpReply& reply;
  size_t kept_bytes = 0;
  std::exception_ptr failure;  // which must not unwind through libcurl

  bool has_room_for(size_t size) {
    kept_bytes += size;
    reply.is_too_large = kept_bytes > request.most_reply_bytes;
    return !reply.is_too_large;
  }
};

size_t on_bytes(char* bytes, size_t, size_t size, void* context) {
  Reception& reception = *static_cast<Reception*>(context);
  try {
    long status = 0;
    curl().get(reception.handle, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && reception.request.take_answer) {
      reception.request.take_answer({bytes, size});
    } else {
      if (!reception.has_room_for(size)) return 0;
      reception.reply.body.append(bytes, size);
    }
    return size;
  } catch (...) {
    reception.failure = std::current_exception();
    return 0;
  }
}

size_t on_header(char* bytes, size_t, size_t size, void* context) {
  Reception& reception = *static_cast<Reception*>(context);
  try {
    if (!reception.has_room_for(size)) return 0;
    std::string_view value(bytes, size);
    std::string name(take_until(value, ':'));
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
    reception.reply.headers[name] = value.substr(0, value.find_first_of("\r\n"));
    return size;
  } catch (...) {
    reception.failure = std::current_exception();
    return 0;
  }
}

int on_progress(void* should_stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  const auto& ask = *static_cast<std::function<bool()>*>(should_stop);
  return ask && ask() ? 1 : 0;
}

std::string cure_for(CURLcode code, const HttpAdvice& advice) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return fmt::format("; for a private authority, name its certificate in {}", advice.authority_variable);
    case CURLE_COULDNT_CONNECT:
    case CURLE_UNSUPPORTED_PROTOCOL:  // as from a port for gRPC
    case CURLE_SSL_CONNECT_ERROR:
      return fmt::format("; check that the server runs, and the port (usually {})", advice.usual_ports);
    default: return "";
  }
}

}  // namespace

HttpClient::HttpClient(HttpAdvice advice, std::function<bool()> should_stop)
    : advice_(advice), should_stop_(std::move(should_stop)), handle_(curl().open(), curl().close) {
  if (!handle_) throw Failure("cannot start libcurl");
}

HttpClient::~HttpClient() = default;

HttpReply HttpClient::post(const HttpRequest& request) {
  const auto set = [&](CURLoption option, auto value) {
    if (const CURLcode code = curl().set(handle_.get(), option, value); code != CURLE_OK)
      throw Failure("libcurl refuses option {}: {}", static_cast<int>(option), curl().explain(code));
  };
  // An empty Expect saves a round trip before each large body.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl().append(nullptr, "Expect:"), curl().free_list);
  for (const std::string& header : request.headers) curl().append(headers.get(), header.c_str());

  HttpReply reply;
  Reception reception = {handle_.get(), request, reply};
  std::array<char, CURL_ERROR_SIZE> error{};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "unspool");
  set(CURLOPT_ACCEPT_ENCODING, "gzip");
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  if (!request.user.empty()) {
    set(CURLOPT_USERNAME, request.user.c_str());
    set(CURLOPT_PASSWORD, request.password.c_str());
  }
  const auto set_path = [&](CURLoption option, const std::string& path) {
    if (!path.empty()) set(option, path.c_str());
  };
  set_path(CURLOPT_CAINFO, environment_variable("SSL_CERT_FILE"));
  set_path(CURLOPT_CAPATH, environment_variable("SSL_CERT_DIR"));
  set_path(CURLOPT_CAINFO, request.tls.authority);
  set_path(CURLOPT_SSLCERT, request.tls.client_certificate);
  set_path(CURLOPT_SSLKEY, request.tls.client_key);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.longest_silence.count()));
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &on_progress);
  set(CURLOPT_XFERINFODATA, &should_stop_);
  set(CURLOPT_WRITEFUNCTION, &on_bytes);
  set(CURLOPT_WRITEDATA, &reception);
  set(CURLOPT_HEADERFUNCTION, &on_header);
  set(CURLOPT_HEADERDATA, &reception);
  if (request.take_answer) set(CURLOPT_BUFFERSIZE, receive_buffer_bytes);
  set(CURLOPT_ERRORBUFFER, error.data());

  const CURLcode code = curl().perform(handle_.get());
  if (code == CURLE_OK || reply.is_too_large) {
    curl().get(handle_.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  } else if (code == CURLE_ABORTED_BY_CALLBACK) {
    reply.body = "the wait was cut short";
  } else if (std::string_view(error.data()).starts_with("Unsupported proxy")) {
    // libcurl's text has the whole URL, with its password.
    reply.body =
        "the proxy in http_proxy, https_proxy or all_proxy has no usable URL; write odd bytes of a password as %XX";
  } else {
    reply.body = fmt::format("{}{}", error[0] != '\0' ? error.data() : curl().explain(code), cure_for(code, advice_));
  }
  curl().reset(handle_.get());
  if (reception.failure) std::rethrow_exception(reception.failure);
  return reply;
}

const char* fault_in_host_and_port(std::string_view text) {
  const bool is_ipv6 = text.starts_with('[');
  const size_t end = is_ipv6 ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string_view marks = is_ipv6 ? "[]:." : "-_.";
  const auto fits = [&](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (end == 0 || !std::ranges::all_of(text.substr(0, end), fits)) return "has no proper host";
  if (end == text.size()) return nullptr;
  uint16_t port = 0;
  const char* last = text.data() + text.size();
  const bool is_port = text[end] == ':' && std::from_chars(text.data() + end + 1, last, port).ptr == last && port != 0;
  return is_port ? nullptr : "has no proper port";
}

}  // namespace unspool::store

#include "store/clickhouse/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <exception>

#include "support/shared_library.h"
#include "support/text.h"

namespace unspool::store {
namespace {

constexpr long connect_seconds = 10;
constexpr long receive_buffer_bytes = 256 << 10;

// The first is the one that Debian's libdebuginfod brings.
SharedLibrary load_curl() {
  try {
    return {"libcurl-gnutls.so.4", "libcurl3-gnutls"};
  } catch (const Failure&) {
    return {"libcurl.so.4", "libcurl4"};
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
  const TakeBytes& take_answer;
  HttpReply& reply;
  std::exception_ptr failure;  // which must not unwind through libcurl
};

size_t on_bytes(char* bytes, size_t, size_t size, void* context) {
  auto& [handle, take_answer, reply, failure] = *static_cast<Reception*>(context);
  try {
    long status = 0;
    curl().get(handle, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && take_answer) {
      take_answer({bytes, size});
    } else {
      reply.body.append(bytes, size);
    }
    return size;
  } catch (...) {
    failure = std::current_exception();
    return 0;
  }
}

size_t on_header(char* bytes, size_t, size_t size, void* context) {
  Reception& reception = *static_cast<Reception*>(context);
  try {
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

const char* cure_for(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return "; for a private authority, name its certificate in SSL_CERT_FILE";
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return "; check that the server runs, and the port (usually 8123 for http, 8443 for https)";
    default: return "";
  }
}

}  // namespace

HttpClient::HttpClient(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), handle_(curl().open(), curl().close) {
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
  Reception reception = {handle_.get(), request.take_answer, reply};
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
  for (const auto& [option, name] : {std::pair(CURLOPT_CAINFO, "SSL_CERT_FILE"), {CURLOPT_CAPATH, "SSL_CERT_DIR"}}) {
    if (const char* path = std::getenv(name); path != nullptr && *path != '\0') set(option, path);
  }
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
  if (code == CURLE_OK) {
    curl().get(handle_.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  } else if (code == CURLE_ABORTED_BY_CALLBACK) {
    reply.body = "the wait was cut short";
  } else {
    reply.body = fmt::format("{}{}", error[0] != '\0' ? error.data() : curl().explain(code), cure_for(code));
  }
  curl().reset(handle_.get());
  if (reception.failure) std::rethrow_exception(reception.failure);
  return reply;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    if (std::isalnum(byte) != 0 || byte == '_' || byte == '-') {
      encoded += static_cast<char>(byte);
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace unspool::store

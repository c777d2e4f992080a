#include "store/otlp/settings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "profile/otlp/attributes.h"
#include "support/environment.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace unspool::store::otlp {
namespace {

constexpr std::string_view standard_path = "/v1development/profiles";
constexpr std::chrono::seconds usual_timeout{10};

// The one for profiles, if that is set, or else the one for all signals.
struct Variable {
  explicit Variable(std::string_view suffix) : name(fmt::format("OTEL_EXPORTER_OTLP_PROFILES_{}", suffix)) {
    if (environment_variable(name).empty()) name = fmt::format("OTEL_EXPORTER_OTLP_{}", suffix);
    value = environment_variable(name);
  }

  std::string name;
  std::string value;
};

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

// Up to the first character that is no digit of base64.
std::string base64_decoded(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  size_t bits = 0;
  unsigned count = 0;
  for (const char digit : text.substr(0, text.find_first_not_of(digits))) {
    bits = bits << 6 | digits.find(digit);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

void read_url(std::string_view url, Settings& settings) {
  const auto require = [](bool condition, const char* fault) {
    if (!condition)
      throw Failure("the URL of --otlp {}; write http(s)://HOST[:PORT][/PATH], as in http://collector:4318", fault);
  };
  if (url.find_first_of("@?") != std::string_view::npos) {
    throw Failure(
        "the URL of --otlp holds credentials or parameters, which others can see; send them as headers, with "
        "OTEL_EXPORTER_OTLP_HEADERS");
  }
  require(is_url(url), "is neither http nor https");
  require(std::ranges::all_of(url, [](unsigned char letter) { return std::isgraph(letter) != 0 && letter != '#'; }),
          "has a blank, a # or another character that must be written as %XX");
  const size_t host = url.find("//") + 2;
  const std::string_view server = url.substr(0, url.find('/', host));
  const char* fault = fault_in_host_and_port(server.substr(host));
  require(fault == nullptr, fault);

  std::string path(url.substr(server.size()));
  path.resize(path.find_last_not_of('/') + 1);
  if (!path.ends_with("/profiles")) path += standard_path;
  settings.request.url = std::string(server) + path;
  settings.name = fmt::format("{}{}", server, path == standard_path ? "" : "/...");
  if (path.ends_with(standard_path)) path.resize(path.size() - standard_path.size());
  settings.secrets.push_back(path);
}

void read_headers(Settings& settings) {
  constexpr auto reserved =
      std::to_array<std::string_view>({"content-type", "content-encoding", "content-length", "transfer-encoding"});
  const auto fits_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(letter)) != std::string::npos;
  };
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0 && letter != '\t'; };
  const Variable variable("HEADERS");
  size_t number = 0;
  for (const auto& [name, value] : profile::otlp::pairs_in_variable(variable.name)) {
    const auto require = [&, entry = ++number](bool condition, const char* fault) {
      if (!condition) throw Failure("entry {} of {} {}", entry, variable.name, fault);
    };
    require(std::ranges::all_of(name, fits_name), "does not start with a header's name; write NAME=VALUE");
    require(std::ranges::none_of(value, is_control), "has a line break or another control character in its value");
    require(std::ranges::count(reserved, in_lower_case(name)) == 0, "is a header that unspool sets itself");
    // To libcurl, "NAME:" means to leave the header out.
    settings.request.headers.push_back(value.empty() ? name + ";" : fmt::format("{}: {}", name, value));

    std::string_view token = value;
    const std::string scheme = in_lower_case(std::string(take_until(token, ' ')));
    settings.secrets.emplace_back(scheme == "basic" || scheme == "bearer" ? token : value);
    if (scheme != "basic") continue;
    const std::string credentials = base64_decoded(token);
    std::string_view password = credentials;
    settings.secrets.emplace_back(take_until(password, ':'));
    settings.secrets.emplace_back(password);
  }
}

// The value is not shown, in case it is the key itself.
std::string path_in(const Variable& variable) {
  if (!variable.value.empty() && !read_file(variable.value))
    throw Failure("cannot read the file that {} names: {}", variable.name, error_text());
  return variable.value;
}

TlsFiles read_tls_files() {
  const Variable key("CLIENT_KEY");
  TlsFiles files = {path_in(Variable("CERTIFICATE")), path_in(Variable("CLIENT_CERTIFICATE")), path_in(key)};
  if (!files.client_key.empty() && files.client_certificate.empty())
    throw Failure("{} is set without OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", key.name);
  return files;
}

std::chrono::milliseconds read_timeout() {
  const auto [name, value] = Variable("TIMEOUT");
  if (value.empty()) return usual_timeout;
  int32_t milliseconds = -1;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, milliseconds).ptr != end || milliseconds < 0)
    throw Failure("{} is '{}'; give a number of milliseconds, such as 10000", name, printable(value));
  return std::chrono::milliseconds(milliseconds);
}

bool read_uses_gzip() {
  const auto [name, value] = Variable("COMPRESSION");
  const std::string word = in_lower_case(value);
  if (!word.empty() && word != "gzip" && word != "none")
    throw Failure("{} is '{}'; give gzip or none", name, printable(value));
  return word != "none";
}

void check_protocol() {
  const auto [name, value] = Variable("PROTOCOL");
  if (value.empty() || in_lower_case(value) == "http/protobuf") return;
  throw Failure(
      "{} is '{}', and unspool sends only protobuf over HTTP; set OTEL_EXPORTER_OTLP_PROFILES_PROTOCOL=http/protobuf, "
      "and give --otlp the receiver's HTTP port, which is usually 4318",
      name, printable(value));
}

}  // namespace

Settings Settings::read(std::string_view url) {
  Settings settings;
  read_url(url, settings);
  check_protocol();
  read_headers(settings);
  settings.uses_gzip = read_uses_gzip();
  HttpRequest& request = settings.request;
  request.headers.emplace_back("Content-Type: application/x-protobuf");
  if (settings.uses_gzip) request.headers.emplace_back("Content-Encoding: gzip");
  request.timeout = read_timeout();
  request.longest_silence = std::max(request.longest_silence, std::chrono::ceil<std::chrono::seconds>(request.timeout));
  request.tls = read_tls_files();
  return settings;
}

}  // namespace unspool::store::otlp

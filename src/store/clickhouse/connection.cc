#include "store/clickhouse/connection.h"

#include <algorithm>
#include <random>

#include "store/clickhouse/answer.h"
#include "support/failure.h"
#include "support/gzip.h"
#include "support/percent_encoding.h"
#include "support/text.h"

namespace unspool::store {
namespace {

// The server may be silent until a query has ended.
constexpr std::chrono::seconds longest_query{600};

enum ErrorCode : uint16_t {
  unknown_table = 60,
  unknown_database = 81,
  read_only = 164,
  unknown_user = 192,
  wrong_password = 193,
  required_password = 194,
  memory_limit_exceeded = 241,
  table_is_read_only = 242,
  too_many_parts = 252,
  all_connection_tries_failed = 279,
  all_replicas_are_stale = 369,
  access_denied = 497,
  authentication_failed = 516,
};

std::string quoted(std::string_view text, char quote) {
  std::string sql(1, quote);
  for (const char byte : text) {
    if (byte >= ' ' && byte <= '~' && byte != quote && byte != '\\') {
      sql += byte;
    } else {
      sql += fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
    }
  }
  return sql + quote;
}

uint64_t error_code(std::string_view text) {
  constexpr std::string_view prefix = "Code: ";
  const size_t start = text.find(prefix);
  if (start == std::string_view::npos) return 0;
  text.remove_prefix(start + prefix.size());
  return take_number(text);
}

const char* cure_for(uint64_t code, bool is_select, bool has_settings) {
  switch (code) {
    case unknown_table:
    case unknown_database:
      return "; run `unspool store URL --create`, and for a cluster run it against each shard and replica, with "
             "?cluster=NAME";
    case all_connection_tries_failed:
      return "; every shard must be up, and have had `unspool store URL?cluster=NAME --create` run against it";
    case all_replicas_are_stale:
      return "; a shard's replicas lack some of its rows, so wait for them, or bring back the replica that has them";
    case table_is_read_only: return "; a replica cannot reach ZooKeeper";
    case read_only:
      if (has_settings) return "; with replicas, a readonly user's profile needs the settings in docs/clickhouse.md";
      [[fallthrough]];
    case access_denied: return "; give UNSPOOL_USER that right, or use another";
    case memory_limit_exceeded:
      return is_select ? "; ask for a shorter time or fewer programs" : "; give the server or UNSPOOL_USER more memory";
    case too_many_parts: return "; the server cannot merge inserts as fast as they come";
    default: return "";
  }
}

// The start of what a server said, fit to be shown.
std::string excerpt(std::string text, const Credentials& credentials) {
  for (const std::string& secret : {credentials.password, credentials.user}) {
    constexpr std::string_view mask = "***";
    for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += mask.size())
      text.replace(at, secret.size(), mask);
  }
  constexpr size_t longest = 400;
  text.resize(std::min({text.size(), text.find(", e.what()"), text.find("Stack trace"), longest}));
  text.resize(text.find_last_not_of(" .\r\n") + 1);
  std::ranges::replace(text, '\n', ' ');
  return printable(text);
}

std::string random_boundary() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace

std::string sql_string(std::string_view text) { return quoted(text, '\''); }
std::string sql_name(std::string_view text) { return quoted(text, '`'); }

Connection::Connection(Address address, std::function<bool()> should_stop, std::string select_settings)
    : address_(std::move(address)),
      client_({"8123 for http, 8443 for https", "SSL_CERT_FILE"}, std::move(should_stop)),
      select_settings_(std::move(select_settings)) {
  Credentials::from_environment();
}

void Connection::execute(const std::string& sql) { send("", {.headers = {"Content-Type: text/plain"}, .body = sql}); }

void Connection::insert(std::string_view table_name, std::string_view columns, std::string_view rows) {
  if (rows.empty()) return;
  const std::string sql = fmt::format("INSERT INTO {} ({}) FORMAT RowBinary", table(table_name), columns);
  const std::string body = gzipped(rows);
  send("&insert_distributed_sync=1&query=" + percent_encoded(sql),
       {.headers = {"Content-Type: application/octet-stream", "Content-Encoding: gzip"}, .body = body});
}

void Connection::select(const std::string& sql, const std::vector<SentTable>& tables, const TakeBytes& take_rows) {
  const std::string query = sql + " FORMAT RowBinary";
  const auto ask = [&](const std::string& parameters, const std::string& type, std::string_view body) {
    send(select_settings_ + parameters, {.headers = {"Content-Type: " + type},
                                         .body = body,
                                         .longest_silence = longest_query,
                                         .take_answer = take_rows});
  };
  if (tables.empty()) return ask("", "text/plain", query);

  const std::string boundary = random_boundary();
  std::string parameters = "&query=" + percent_encoded(query);
  std::string body;
  for (const auto& [name, columns, rows] : tables) {
    parameters += fmt::format("&{0}_format=RowBinary&{0}_structure={1}", name, percent_encoded(columns));
    body += fmt::format("--{0}\r\nContent-Disposition: form-data; name=\"{1}\"; filename=\"{1}\"\r\n\r\n{2}\r\n",
                        boundary, name, rows);
  }
  body += fmt::format("--{}--\r\n", boundary);
  ask(parameters, "multipart/form-data; boundary=" + boundary, body);
}

// By default a server reads a replica that is five minutes behind, and any replica if there is no better one. The other
// two settings are the defaults of old servers: a profile that changed them could drop a shard or count it twice.
void Connection::avoid_stale_replicas() {
  select_settings_ =
      "&max_replica_delay_for_distributed_queries=5&fallback_to_stale_replicas_for_distributed_queries=0"
      "&skip_unavailable_shards=0&max_parallel_replicas=1";
}

void Connection::send(const std::string& parameters, HttpRequest request) {
  // Read each time, so that a password file can change under a running agent.
  const Credentials credentials = Credentials::from_environment();
  request.user = credentials.user;
  request.password = credentials.password;
  // A server that waits knows of most errors before it sends its status, but writes a large answer to disk first. A
  // proxy may drop this, and it can still fail later.
  const bool is_select = static_cast<bool>(request.take_answer);
  request.url = fmt::format("{}/?wait_end_of_query={}{}", address_.server, is_select ? 0 : 1, parameters);
  AnswerBody answer(std::move(request.take_answer));
  request.take_answer = [&](std::string_view piece) { answer.add(piece); };

  HttpReply reply = client_.post(request);
  const auto header = reply.headers.find("x-clickhouse-exception-code");
  std::string_view code_text = header != reply.headers.end() ? std::string_view(header->second) : "";
  uint64_t code = take_number(code_text);
  if (!answer.error().empty()) {
    reply = {200, std::string(answer.error())};  // a server may also break off the transfer after it
  } else if (reply.status == 200) {
    if (code == 0) return answer.finish();
    reply.body = fmt::format("Code: {}", code);
  }
  if (reply.status == 0) throw Failure("no answer from {}: {}", address_.url(), printable(reply.body));
  if (code == 0) code = error_code(reply.body);
  if (reply.status == 401 || code == unknown_user || code == wrong_password || code == required_password ||
      code == authentication_failed) {
    throw Failure("{} refuses the credentials; check UNSPOOL_USER, and UNSPOOL_PASSWORD or UNSPOOL_PASSWORD_FILE",
                  address_.url());
  }
  // A shard that lacks the table counts as one that could not be reached.
  if (code == all_connection_tries_failed && reply.body.find("There is no table") != std::string::npos)
    code = unknown_table;
  const std::string message = fmt::format(
      "{} answers with status {}{}: {}{}", address_.url(), reply.status, reply.status == 200 ? " and an error" : "",
      excerpt(std::move(reply.body), credentials), cure_for(code, is_select, is_select && !select_settings_.empty()));
  if (code == unknown_table) throw MissingTable("{}", message);
  throw Failure("{}", message);
}

}  // namespace unspool::store

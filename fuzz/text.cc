// Short texts from the user or a server. The parts: the name of a parser; then what that lists, or else one text.

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "audit/verify/gdb_connection.h"
#include "binary/debuginfod_log.h"
#include "binary/demangle.h"
#include "cli/quantities.h"
#include "files.h"
#include "input.h"
#include "profile/otlp/attributes.h"
#include "profile/query/pattern.h"
#include "sources/probes/pattern.h"
#include "store/clickhouse/address.h"
#include "store/clickhouse/answer.h"
#include "store/otlp/settings.h"
#include "support/percent_encoding.h"
#include "support/short_names.h"
#include "support/spelling.h"
#include "support/text.h"

namespace unspool::fuzz {
namespace {

// Names are cut short, since matching a glob or an expression may take the product of the lengths.
std::string next_name(Input& input) { return std::string(text_of(input.next_part()).substr(0, 256)); }

void parse_escapes(Input& input) {
  const std::string_view text = text_of(input.next_part());
  percent_decoded(text);
  require(percent_decoded(percent_encoded(text)) == text, "percent encoding is undone");
  const std::string shown = printable(text);
  require(printable(shown) == shown, "printable text stays as it is");
  require(std::ranges::none_of(shown, [](unsigned char letter) { return letter < ' '; }), "no control is printed");
}

void parse_quantity(Input& input) {
  const std::string_view text = text_of(input.next_part());
  if (const std::optional<uint64_t> number = cli::parse_number(text, 10))
    require(text.ends_with(std::to_string(*number)), "a number is all of its text");
  if (const std::optional<double> time = cli::parse_time(text)) require(*time >= 0, "no time is negative");
}

void parse_symbol(Input& input) {
  const std::string_view symbol = text_of(input.next_part());
  require(symbol.starts_with(binary::without_clone_suffixes(symbol)), "only suffixes are dropped");
  binary::is_mangled(symbol);
  binary::is_cold_part(symbol);
  binary::readable_ada_name(symbol);
  const std::string name = binary::readable_name(symbol);
  require(name.starts_with(binary::bare_name(name)), "a bare name starts the whole one");
  for (int kept = 0; kept <= most_kept_brackets; ++kept) elide_brackets(name, kept);
}

// The parts: the text of trace's -f; a symbol; the path of its file.
void parse_probe_pattern(Input& input) {
  const sources::probes::Pattern pattern(next_name(input));
  const std::string symbol = next_name(input);
  require(!pattern.name().text().empty(), "a pattern names something");
  pattern.name().is_name_of(symbol);
  if (pattern.glob()) pattern.glob()->is_glob_for(symbol);
  pattern.may_be_made_up();
  pattern.is_printed_for(symbol);
  pattern.looks_in(next_name(input), true);
  require(edit_distance(pattern.text(), symbol) <= std::max(pattern.text().size(), symbol.size()),
          "a distance is at most the longer length");
}

// The parts: the text of a filter such as --focus; a name.
void parse_filter(Input& input) {
  const std::string text = next_name(input);
  const std::string name = next_name(input);
  const std::array<std::string_view, 2> names = {text, name};
  require(profile::match_names("--focus", text, std::span(names).last(1)).size() == 1, "each name has an answer");
  if (text.find(ellipsis) == std::string::npos && !text.ends_with("…"))
    require(profile::match_names("--focus", text, names)[0], "a whole name finds itself");
}

void parse_store_url(Input& input) {
  const store::Address address = store::Address::parse(text_of(input.next_part()));
  const store::Address again = store::Address::parse(address.url());
  require(again.server == address.server && again.database == address.database, "a URL is read as it was written");
}

// The parts: the text of --otlp; the variables below. setenv() would keep every value for ever.
void parse_otlp_settings(Input& input) {
  static std::map<std::string, std::string> variables;
  const std::string_view url = text_of(input.next_part());
  for (const char* name : {"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TIMEOUT", "OTEL_EXPORTER_OTLP_COMPRESSION",
                           "OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_RESOURCE_ATTRIBUTES"}) {
    unsetenv(name);
    putenv((variables[name] = fmt::format("{}={}", name, text_of(input.next_part()))).data());
  }
  const store::HttpRequest request = store::otlp::Settings::read(url).request;
  require(store::is_url(request.url) && request.url.ends_with("/profiles"), "the URL is that of profiles");
  for (const std::string& header : request.headers)
    require(header.find_first_of("\r\n") == std::string::npos, "a header is one line");
  profile::otlp::Resources().of({});
}

// The parts: rows, which come until the body has to pass some on; the end of the body.
void parse_clickhouse_answer(Input& input) {
  std::string piece(text_of(input.next_part()));
  while (!piece.empty() && piece.size() < 40'000) piece += piece;
  const std::string_view end = text_of(input.next_part());
  std::string sent;
  std::string rows;
  store::AnswerBody with_rows([&](std::string_view bytes) { rows += bytes; });
  store::AnswerBody without_rows({});
  for (const std::string_view bytes : std::array<std::string_view, 5>{piece, piece, piece, piece, end}) {
    with_rows.add(bytes);
    without_rows.add(bytes);
    sent += bytes;
  }
  touch(without_rows.error().substr(0, 1));
  require(sent.ends_with(with_rows.error()), "an error ends the body");
  with_rows.finish();
  require(rows == sent, "every row is passed on once");
}

void parse_debuginfod_log(Input& input) {
  const binary::DebuginfodLog log(text_of(input.next_part()));
  require(log.failure.find('\n') == std::string::npos, "a failure is one line");
}

// All that a stub sends before it goes.
void parse_gdb_packets(Input& input) {
  static const std::string path = temporary_folder() / "stub";
  static const Descriptor listener = [] {
    Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address = {.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    require(bind(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 && listen(made.get(), 1) == 0,
            "the stub can listen");
    return made;
  }();
  verify::GdbConnection connection;
  require(connection.connect(path), "the stub can be reached");
  constexpr size_t socket_capacity = 1 << 15;
  write_all(Descriptor(accept(listener.get(), nullptr, nullptr)).get(),
            text_of(input.next_part()).substr(0, socket_capacity));
  connection.find_register("sve.xml", "vg");
  while (const std::optional<std::string> packet = connection.receive())
    require(packet->find('#') == std::string::npos, "a packet ends before its checksum");
}

}  // namespace

void fuzz(Input& input) {
  static const std::map<std::string_view, void (*)(Input&)> parsers = {
      {"escapes", parse_escapes},          {"quantity", parse_quantity},  {"symbol", parse_symbol},
      {"probe", parse_probe_pattern},      {"filter", parse_filter},      {"store", parse_store_url},
      {"answer", parse_clickhouse_answer}, {"otlp", parse_otlp_settings}, {"gdb", parse_gdb_packets},
      {"debuginfod", parse_debuginfod_log}};
  if (const auto parser = parsers.find(text_of(input.next_part())); parser != parsers.end()) parser->second(input);
}

}  // namespace unspool::fuzz

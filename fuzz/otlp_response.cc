// A receiver's reply. The parts: its status in two bytes; its body; Content-Type; Retry-After; Date; a secret.

#include <string>

#include "input.h"
#include "store/otlp/response.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::fuzz {

void fuzz(Input& input) {
  using store::otlp::Response;
  const auto next = [&] { return std::string(text_of(input.next_part())); };
  store::HttpReply reply;
  for (const unsigned char byte : next().substr(0, 2)) reply.status = reply.status << 8 | byte;
  reply.body = next();
  for (const char* name : {"content-type", "retry-after", "date"}) reply.headers[name] = next();
  const std::vector secrets = {next()};

  const Response response = Response::read(reply, secrets, 1'800'000'000);
  require(printable(response.text) == response.text, "the text is printable");
  require(response.retry_after_ns <= 3600 * second, "a pause has a bound");
  require(response.kind != Response::Kind::accepted || reply.status / 100 == 2, "only a success is one");
  // The mask, a blank for a line break and the escape of a byte could spell a secret by chance.
  if (!secrets[0].empty() && secrets[0].find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos)
    require(response.text.find(secrets[0]) == std::string::npos, "the secret is hidden");
}

}  // namespace unspool::fuzz

// Shipping a store's windows to a receiver that fails in each way that the protocol knows.

#include <gmock/gmock.h>

#include <ctime>
#include <random>

#include "agent/otlp/receiver.h"
#include "agent/otlp_destination.h"
#include "harness/server.h"
#include "store/fleet/window_maker.h"
#include "support/clock.h"

namespace unspool::test {
namespace {

using store::LocalStore;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class Spool : public testing::Test {
 protected:
  Spool() {
    set("no_proxy", "*");
    builder_.module({profile::ModuleKind::file, "/no/such/program", "aaaa", {{0, 1 << 20, 0}}});
    builder_.module({profile::ModuleKind::kernel, "[kernel]"});
  }
  ~Spool() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  void set(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
    variables_.push_back(name);
  }

  // As an agent does when it starts.
  void open(const std::string& url) {
    destination_.emplace(url, nullptr, warn_);
    store_.set_destination(destination_->protocol(), destination_->identity());
  }

  // Its stacks are random, and many recur from window to window.
  store::Rows make_window(int samples = 40, size_t name_size = 0) {
    StackCounts& counts = expected_.emplace_back();
    for (int i = 0; i < samples; ++i) {
      profile::Sample sample = {.count = 1 + random_() % 3};
      std::string path = i % 2 == 0 ? "even" : "odd";
      for (uint64_t level = 1, depth = 1 + random_() % 6; level <= depth; ++level) {
        const profile::ModuleId module = level == 6 ? 1 : 0;
        const uint64_t offset = random_() % (level * level * level);
        const std::string name = fmt::format("f{}_{}{}", module, offset, std::string(name_size, 'x'));
        const profile::FrameId frame = builder_.frame(module, offset);
        builder_.profile().frames[frame].function = builder_.function(module, name);
        sample.stack = builder_.stack({sample.stack, frame});
        path += ";" + name;
      }
      maker_.add(i % 2 == 0 ? "even" : "odd", window_.cgroup, sample);
      counts[path] += sample.count;
    }
    ++window_.time;
    store::SampleRow shared = window_;
    shared.cgroup.clear();
    return maker_.finish(builder_.profile(), shared);
  }

  LocalStore::Dropped append(const store::Rows& rows, bool starts_chapter = false, uint32_t oldest_time = 0) {
    LocalStore::Dropped dropped;
    store_.append(rows, starts_chapter, {UINT64_MAX, oldest_time}, dropped);
    return dropped;
  }

  void add_windows(int count) {
    for (int i = 0; i < count; ++i) append(make_window());
  }

  StackCounts expected(size_t first = 0) const {
    StackCounts sum;
    for (const StackCounts& window : std::span(expected_).subspan(first)) {
      for (const auto& [stack, count] : window) sum[stack] += count;
    }
    return sum;
  }

  // The failure that stops it, or nothing once all is shipped.
  std::string ship() {
    try {
      while (destination_->ship_some(store_)) {
      }
      return "";
    } catch (const Failure& failure) {
      return failure.what();
    }
  }

  std::string refusal(const std::string& url) {
    try {
      open(url);
      return "";
    } catch (const Failure& failure) {
      return failure.what();
    }
  }

  std::vector<std::string> variables_;
  std::vector<std::string> warnings_;
  Warn warn_ = [this](const std::string& sentence) { warnings_.push_back(sentence); };
  TempFolder folder_;
  LocalStore::Claim claim_{folder_ / "agent.db"};
  LocalStore store_{folder_ / "agent.db", store::Database::Access::write, warn_};
  std::optional<agent::OtlpDestination> destination_;
  profile::Builder builder_;
  store::WindowMaker maker_;
  store::SampleRow window_ = {.time = static_cast<uint32_t>(std::time(nullptr)),
                              .duration_ms = 1500,
                              .host = "h1",
                              .cgroup = "/",
                              .frequency_hz = 100};
  std::mt19937 random_{1};
  std::vector<StackCounts> expected_;
};

class Shipping : public Spool {
 protected:
  Shipping() { open(receiver_.url()); }

  MockReceiver receiver_;
};

TEST_F(Shipping, EachRequestStandsAloneAlsoAfterARestartWithinAChapter) {
  add_windows(3);
  EXPECT_EQ(ship(), "");
  add_windows(3);
  append({.samples = {window_}});  // which says only that the agent ran
  open(receiver_.url() + "/v1development/profiles");
  EXPECT_EQ(ship(), "");
  maker_.forget_emitted_rows();
  append(make_window(), /*starts_chapter=*/true);
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(receiver_.requests(), 7);
  EXPECT_EQ(stacks_of(receiver_.samples()), expected());
  EXPECT_THAT(receiver_.head(6), AllOf(StartsWith("/v1development/profiles\n"), HasSubstr("Content-Encoding: gzip\n"),
                                       HasSubstr("Content-Type: application/x-protobuf\n")));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Shipping, AWindowHasTheConventionalTypesAndAttributes) {
  const std::string container(64, 'c');
  const std::string pod = "0123abcd-0000-1111-2222-0123456789ab";
  window_.cgroup = fmt::format("/kubepods/pod{}/{}", pod, container);
  window_.label_keys = {"service", "team"};
  window_.label_values = {"shop", "a\xff"};
  set("OTEL_SERVICE_NAME", "other");
  set("OTEL_RESOURCE_ATTRIBUTES", " region = eu%2Cwest ,container.id=the-agents-own,");
  open(receiver_.url());
  store::Rows rows = make_window();
  rows.waits = rows.samples;
  append(rows);
  EXPECT_EQ(ship(), "");

  const Json samples = receiver_.samples();
  EXPECT_EQ(sum_of(stacks_of(samples, "off_cpu/nanoseconds")), sum_of(expected()) * 10'000'000);
  EXPECT_EQ(stacks_of(samples), expected());
  for (Json sample : samples) {
    EXPECT_EQ(sample["resource"].erase("process.executable.name"), 1);
    EXPECT_EQ(sample["resource"], Json({{"host.name", "h1"},
                                        {"service.name", "shop"},
                                        {"team", "a\\xff"},
                                        {"region", "eu,west"},
                                        {"container.id", container},
                                        {"k8s.pod.uid", pod},
                                        {"process.linux.cgroup", window_.cgroup}}));
    const bool is_wait = sample["type"] == "off_cpu/nanoseconds";
    EXPECT_EQ(sample["period_type"], is_wait ? "off_cpu/nanoseconds" : "cpu/nanoseconds");
    EXPECT_EQ(sample["period"], is_wait ? 0 : 10'000'000);
    EXPECT_EQ(sample["time"], window_.time * second);
    EXPECT_EQ(sample["duration"], 1'500'000'000);
    for (const Json& frame : sample["frames"]) {
      const bool is_kernel = frame["module"] == "[kernel]";
      EXPECT_EQ(frame.at("profile.frame.type"), is_kernel ? "kernel" : "native");
      EXPECT_EQ(frame.value("process.executable.build_id.gnu", ""), is_kernel ? "" : "aaaa");
      EXPECT_EQ(frame["offset"], is_kernel ? 0 : std::stoi(frame["name"].get<std::string>().substr(3)));
    }
  }
}

TEST_F(Shipping, SendsAgainWhatMayBeSentAgain) {
  set("OTEL_EXPORTER_OTLP_TIMEOUT", "0");
  open(receiver_.url());
  add_windows(2);
  const std::vector<std::pair<std::string, std::string>> failures = {
      {http_answer(429, number_and_text(8, "slow down")), "status 429: slow down"},
      {http_answer(502, "<h1>Bad\ngateway</h1>", "Content-Type: text/html\r\n"), "status 502: <h1>Bad gateway"},
      {http_answer(503), "status 503"},
      {http_answer(504), "status 504"},
      {"", "no answer from " + receiver_.url()},
      {"HTTP/1.1 200 \r\nContent-Length: 9\r\n\r\n", "no answer from"}};
  for (size_t i = 0; i < failures.size(); ++i) {
    receiver_.answer(i, failures[i].first);
    EXPECT_THAT(ship(), HasSubstr(failures[i].second));
  }
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(stacks_of(receiver_.samples(failures.size())), expected());
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Spool, KeepsWindowsForAServerThatIsSilentOrAway) {
  set("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
  set("OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT", "50");
  add_windows(1);
  std::optional<Listener> silent(std::in_place);
  open(silent->url());
  EXPECT_THAT(ship(), HasSubstr("timed out"));
  silent.reset();
  EXPECT_THAT(ship(), HasSubstr("no answer from"));
  EXPECT_EQ(store_.next_unshipped("otlp").value().id, 1);
}

TEST(OtlpResponse, HasThePauseOfRetryAfterInEachForm) {
  constexpr int64_t now = 784111777;  // Sun, 06 Nov 1994 08:49:37 GMT
  const auto pause = [](const std::string& text, const std::string& date = "") {
    return store::otlp::Response::read({503, "", {{"retry-after", text}, {"date", date}}}, {}, now).retry_after_ns /
           second;
  };
  EXPECT_EQ(pause("120"), 120);
  for (const char* date :
       {"Sun, 06 Nov 1994 08:50:07 GMT", "Sunday, 06-Nov-94 08:50:07 GMT", "Sun Nov  6 08:50:07 1994"})
    EXPECT_EQ(pause(date), 30) << date;
  EXPECT_EQ(pause("Sun, 06 Nov 1994 08:50:07 GMT", "Sun, 06 Nov 1994 08:50:00 GMT"), 7);
  for (const char* text : {"", "soon", "-5", "Sun, 06 Nov 1994 08:00:00 GMT"}) EXPECT_EQ(pause(text), 0) << text;
  EXPECT_EQ(pause("99999999999999999999999"), 3600);
}

TEST_F(Shipping, NeverSendsAgainWhatWasTakenInPartOrRefusedAndSaysWhatItHeld) {
  struct Case {
    std::string answer;
    std::string loss;
    std::string cause;
    bool backs_off = false;
  };
  const std::vector<Case> cases = {
      {partial_success(2, "too many labels"), "Dropped 2 profiles from among", "partial success: too many labels"},
      {http_answer(400, number_and_text(3, "bad\x1b[2J")), "Dropped", "status 400: bad\\x1b[2J", true},
      {http_answer(500, "no such index\n", "Content-Type: text/plain\r\n"), "Dropped", "status 500: no such index",
       true},
      {http_answer(413), "Dropped", "status 413", true},
      {http_answer(200, "", "Content-Type: text/html\r\n"), "Perhaps dropped", "status 200, but not in OTLP"},
      {http_answer(200, "\x0a\x7f"), "Perhaps dropped", "status 200, but not in OTLP"},
      {http_answer(200, std::string(5 << 20, ' ')), "Perhaps dropped", "status 200, but not in OTLP"}};
  for (const auto& [answer, loss, cause, backs_off] : cases) {
    const size_t before = receiver_.requests();
    receiver_.answer(before, answer);
    add_windows(2);
    EXPECT_EQ(!ship().empty(), backs_off) << cause;
    EXPECT_EQ(ship(), "");
    const std::string amount = fmt::format("{} {} samples of 1 window,", loss, sum_of(expected_.end()[-2]));
    EXPECT_THAT(std::exchange(warnings_, {}), ElementsAre(AllOf(StartsWith(amount), HasSubstr(cause))));
    EXPECT_EQ(stacks_of(receiver_.samples(before + 1)), expected_.back());
  }
}

TEST_F(Shipping, PassesOnAServersWarningOnceAndTakesAnEmptyPartialSuccessForSuccess) {
  add_windows(3);
  receiver_.answer(0, http_answer(200, std::string("\x0a\x00", 2)));
  receiver_.answer_all(partial_success(0, "this version will go"));
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(receiver_.requests(), 3);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("takes the samples, and warns: this version will go.")));
}

TEST_F(Shipping, AWrongAddressOrTokenCostsNothing) {
  for (const std::string& answer :
       {http_answer(401), http_answer(403), http_answer(404), http_answer(308, "", "Location: /elsewhere\r\n"),
        http_answer(200, "<html>Log in", "Content-Type: text/html\r\n")}) {
    const size_t before = receiver_.requests();
    receiver_.answer_all(answer);
    add_windows(3);
    for (int i = 0; i < 3; ++i) EXPECT_THAT(ship(), HasSubstr("; check "));
    // Pyroscope's answer to an empty request.
    receiver_.answer(before + 3, http_answer(400, "missing resource profiles"));
    receiver_.answer_all(http_answer(200));
    EXPECT_EQ(ship(), "");
    EXPECT_EQ(stacks_of(receiver_.samples(before + 1)), expected(expected_.size() - 3));
    EXPECT_THAT(warnings_, ElementsAre());
  }
}

TEST_F(Shipping, ARequestThatIsForbiddenForWhatItHoldsBlocksNoOther) {
  add_windows(2);
  for (const size_t request : {0, 2}) receiver_.answer(request, http_answer(403));
  EXPECT_THAT(ship(), HasSubstr("; check "));
  EXPECT_THAT(ship(), HasSubstr("has refused"));
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(stacks_of(receiver_.samples(3)), expected(1));
  EXPECT_THAT(warnings_, ElementsAre(StartsWith("Dropped")));
}

TEST_F(Shipping, ABacklogThatIsTooOldIsPassedWithOneWarning) {
  window_.time -= 7200;
  add_windows(5);
  const uint64_t old = sum_of(expected());
  for (size_t i = 0; i < 5; ++i) receiver_.answer(i, http_answer(400, "outside of ingestion window"));
  window_.time += 7200;
  add_windows(1);
  EXPECT_EQ(ship(), "");
  EXPECT_THAT(warnings_, ElementsAre(AllOf(StartsWith(fmt::format("Dropped {} samples of 5 windows,", old)),
                                           HasSubstr("ingestion window"))));
  EXPECT_EQ(stacks_of(receiver_.samples(5)), expected(5));
}

TEST_F(Shipping, SplitsALargeWindowAndRepeatsOnlyThePartThatFailed) {
  append(make_window(200, 8000));
  receiver_.answer(1, http_answer(503));
  EXPECT_THAT(ship(), HasSubstr("503"));
  EXPECT_EQ(ship(), "");
  ASSERT_GE(receiver_.requests(), 3);
  for (size_t i = 0; i < receiver_.requests(); ++i) EXPECT_LT(receiver_.body(i).size(), 1 << 20);
  EXPECT_EQ(receiver_.body(1), receiver_.body(2));
  StackCounts taken = stacks_of(receiver_.samples(2));
  for (const auto& [stack, count] : stacks_of(decode_otlp({folder_.write("first", receiver_.body(0))})))
    taken[stack] += count;
  EXPECT_TRUE(taken == expected());
}

TEST_F(Shipping, SendsSmallerRequestsAfterOneWasTooLarge) {
  for (int i = 0; i < 2; ++i) append(make_window(100, 1000));
  receiver_.answer(0, http_answer(413));
  EXPECT_NE(ship(), "");
  EXPECT_EQ(ship(), "");
  for (size_t i = 1; i < receiver_.requests(); ++i)
    EXPECT_LT(receiver_.body(i).size(), receiver_.body(0).size() * 2 / 3);
  EXPECT_TRUE(stacks_of(receiver_.samples(1)) == expected(1));
}

TEST_F(Shipping, SendsTheStandardHeadersAndShowsNoSecret) {
  set("OTEL_EXPORTER_OTLP_HEADERS", "Unused=1");
  set("OTEL_EXPORTER_OTLP_PROFILES_HEADERS",
      "Authorization=Basic%20YWxpY2U6b3BlbnNlc2FtZQ==, api-key = k3y/0123456789,Empty=");
  set("OTEL_EXPORTER_OTLP_COMPRESSION", "none");
  open(receiver_.url() + "/t0ken/");
  add_windows(1);
  receiver_.answer_all(
      http_answer(400, "no: YWxpY2U6b3BlbnNlc2FtZQ== (alice, opensesame), k3y\\/0123456 at /t0ken/v1"));
  const std::string failure = ship();
  EXPECT_THAT(receiver_.head(0), AllOf(StartsWith("/t0ken/v1development/profiles\n"),
                                       HasSubstr("Authorization: Basic YWxpY2U6b3BlbnNlc2FtZQ==\n"),
                                       HasSubstr("api-key: k3y/0123456789\n"), HasSubstr("Empty:"),
                                       Not(HasSubstr("Unused")), Not(HasSubstr("Content-Encoding"))));
  EXPECT_EQ(stacks_of(receiver_.samples()), expected());
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("status 400: no: *** (***, ***), k3y\\*** at ***/v1.")));
  EXPECT_THAT((std::vector{failure, warnings_.at(0)}),
              Each(AllOf(HasSubstr(receiver_.url()), Not(HasSubstr("t0ken")))));
  EXPECT_THAT(output_of({"sqlite3", folder_ / "agent.db", "SELECT * FROM shipping"}), Not(HasSubstr("t0ken")));
}

TEST_F(Spool, RefusesBadSettingsWithoutShowingThem) {
  const Listener server;
  const std::string address = server.url().substr(std::string("http://").size());
  EXPECT_THAT(refusal(address), HasSubstr("neither http nor https"));
  EXPECT_THAT(refusal(server.url() + "x"), HasSubstr("no proper port"));
  for (const std::string& url : {"http://me:s3cret@" + address, server.url() + "?key=s3cret"})
    EXPECT_THAT(refusal(url), AllOf(HasSubstr("OTEL_EXPORTER_OTLP_HEADERS"), Not(HasSubstr("s3cret"))));
  for (const auto& [suffix, value, message] : std::vector<std::array<std::string, 3>>{
           {"HEADERS", "a=s3cret%0D%0AOther: 1", "line break"},
           {"HEADERS", "a%0Ab=s3cret", "header's name"},
           {"HEADERS", "Authorization: Basic s3cret==", "header's name"},
           {"HEADERS", "a=1,s3cret", "entry 2 of"},
           {"HEADERS", "a=s3cret%", "%25"},
           {"HEADERS", "Content-Length=0", "sets itself"},
           {"PROTOCOL", "grpc", "only protobuf over HTTP"},
           {"TIMEOUT", "10s", "milliseconds"},
           {"COMPRESSION", "zstd", "gzip or none"},
           {"CERTIFICATE", folder_ / "missing", "cannot read"},
           {"CLIENT_KEY", "-----BEGIN s3cret", "cannot read"},
           {"CLIENT_KEY", folder_.write("key", ""), "without OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"}}) {
    const std::string name = "OTEL_EXPORTER_OTLP_" + suffix;
    set(name, value);
    EXPECT_THAT(refusal(server.url()), AllOf(HasSubstr(name), HasSubstr(message), Not(HasSubstr("s3cret"))));
    set(name, "");
  }
  EXPECT_EQ(refusal(server.url()), "");
}

TEST_F(Spool, VerifiesTheServerAndShowsItsOwnCertificate) {
  const std::string key = folder_ / "key.pem";
  const std::string certificate = folder_ / "certificate.pem";
  output_of({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
             "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate});
  const MockReceiver receiver(folder_.write("both.pem", contents_of(key) + contents_of(certificate)));
  add_windows(1);
  open(receiver.url());
  EXPECT_THAT(ship(), HasSubstr("name its certificate in OTEL_EXPORTER_OTLP_CERTIFICATE"));
  set("OTEL_EXPORTER_OTLP_CERTIFICATE", certificate);
  open(receiver.url());
  EXPECT_THAT(ship(), HasSubstr("no answer from"));
  set("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", certificate);
  set("OTEL_EXPORTER_OTLP_CLIENT_KEY", key);
  open(receiver.url());
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(stacks_of(receiver.samples()), expected());
}

TEST_F(Spool, ADestinationThatIsLeftOutKeepsItsPlaceAndLaterLearnsWhatItMissed) {
  LocalStore earlier(folder_ / "agent.db", store::Database::Access::write, warn_);
  earlier.set_destination("clickhouse", "a");
  store_.set_destination("otlp", "b");
  for (int i = 0; i < 4; ++i) append(make_window(), /*starts_chapter=*/true);
  store_.mark_shipped("otlp", 1);
  const uint32_t fourth = window_.time;
  const LocalStore::Dropped dropped = append(make_window(), /*starts_chapter=*/true, fourth);
  EXPECT_EQ(dropped.windows, 2);
  EXPECT_EQ(dropped.samples, sum_of(expected_[1]) + sum_of(expected_[2]));

  store_.set_destination("otlp", "b");
  EXPECT_THAT(warnings_, IsEmpty());
  for (int i = 0; i < 2; ++i) store_.set_destination("clickhouse", "a");
  EXPECT_THAT(warnings_, ElementsAre("The store has dropped 3 windows that had not been shipped to a."));

  store_.mark_shipped("clickhouse", 4);
  store_.set_destination("clickhouse", "a");
  EXPECT_EQ(store_.next_unshipped("clickhouse").value().id, 5);
  store_.set_destination("clickhouse", "another");
  EXPECT_EQ(store_.next_unshipped("clickhouse").value().id, 4);
}

TEST_F(Shipping, AnotherUrlGoesOnWhereTheLastStopped) {
  add_windows(2);
  EXPECT_EQ(ship(), "");
  open(receiver_.url() + "/other/profiles");
  add_windows(1);
  EXPECT_EQ(ship(), "");
  EXPECT_EQ(stacks_of(receiver_.samples()), expected());
}

TEST_F(Shipping, ShowsNoPasswordOfAProxy) {
  set("no_proxy", "");
  set("NO_PROXY", "");
  add_windows(1);
  for (const char* proxy : {"http://bob:hunter2#pw@127.0.0.1:1", "htp://bob:hunter2@127.0.0.1:1"}) {
    set("http_proxy", proxy);
    EXPECT_THAT(ship(), AllOf(HasSubstr("http_proxy"), Not(HasSubstr("hunter2"))));
  }
}

TEST_F(Spool, AChapterIsReadAgainOnlyAfterARestartOrWhenItOutgrowsTheCache) {
  constexpr size_t windows = 200;
  store_.set_destination("otlp", "a");
  for (size_t i = 0; i < windows; ++i) append(make_window(10));
  const auto read = [&](size_t first, size_t most_units) {
    store::ChapterCache cache(most_units);
    size_t most_stacks = 0;
    for (size_t i = first; i < windows; ++i) {
      store_.mark_shipped("otlp", i);
      const LocalStore::Window window = store_.next_unshipped("otlp").value();
      cache.load(store_, window);
      const profile::Profile& profile = cache.builder().profile();
      most_stacks = std::max(most_stacks, profile.stacks.size());
      StackCounts counts;
      for (const store::SampleRow& row : window.rows.samples) {
        for (size_t k = 0; k < row.stacks.size(); ++k) {
          std::string path;
          for (auto id = cache.sample_of(row.stacks[k]).stack; id != profile::no_id; id = profile.stacks[id].callers)
            path.insert(0, ";" + profile.functions.at(profile.frames[profile.stacks[id].frame].function).name);
          counts[row.executable + path] += row.counts[k];
        }
      }
      EXPECT_EQ(counts, expected_[i]) << i;
    }
    return std::pair(cache.rereadings(), most_stacks);
  };
  const auto [of_whole, all_stacks] = read(0, 1 << 17);
  EXPECT_EQ(of_whole, 0);
  EXPECT_EQ(read(windows / 2, 1 << 17).first, 1);
  const auto [of_small, few_stacks] = read(0, 2000);
  EXPECT_LT(of_small, windows / 8);
  EXPECT_LT(few_stacks, all_stacks / 3);
}

TEST_F(Shipping, AsksForANewChapterOnceThisOneTakesTooMuchMemory) {
  append(make_window(2));
  EXPECT_EQ(ship(), "");
  EXPECT_FALSE(destination_->take_wish_for_chapter());
  append(make_window(200, 50'000));
  EXPECT_EQ(ship(), "");
  EXPECT_TRUE(destination_->take_wish_for_chapter());
  EXPECT_FALSE(destination_->take_wish_for_chapter());
}

TEST_F(Shipping, TheSamplesOfStacksLostToDamageStillCount) {
  add_windows(3);
  output_of({"sqlite3", folder_ / "agent.db", "UPDATE windows SET stacks = x'00' WHERE id = 1"});
  EXPECT_EQ(ship(), "");
  const StackCounts counts = stacks_of(receiver_.samples());
  EXPECT_EQ(sum_of(counts), sum_of(expected()));
  for (const auto& [stack, count] : counts)
    EXPECT_TRUE(stack.find(";[incomplete: ") != std::string::npos || expected().at(stack) == count) << stack;
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("Window 1 of")));
}

}  // namespace
}  // namespace unspool::test

#include "sources/perf/event_names.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "harness/files.h"
#include "support/failure.h"

namespace unspool::sources {
namespace {

// The encodings are those that `perf stat -vv` prints.
TEST(EventNames, AreReadAsPerfReadsThem) {
  const test::TempFolder pmus;
  for (const char* folder : {"cpu/format", "cpu/events"}) std::filesystem::create_directories(pmus / folder);
  pmus.write("cpu/type", "4\n");
  pmus.write("cpu/format/event", "config:0-7,32-35\n");
  pmus.write("cpu/format/umask", "config:8-15\n");
  pmus.write("cpu/events/mem-loads", "event=0xcd,umask=0x1\n");
  pmus.write("cpu/events/loop", "loop\n");
  const auto parse = [&](const std::string& list) -> std::string {
    std::string text;
    try {
      for (const auto& [name, event, user, kernel] : parse_events({.events = {list}}, pmus.path()).counters) {
        text += fmt::format("{} {} {:#x} {}{}{}{};", name, event.type, event.config, event.sample_period,
                            user ? "u" : "", kernel ? "k" : "", std::string(event.precise_ip, 'p'));
      }
    } catch (const Failure& failure) {
      return failure.what();
    }
    return text;
  };
  EXPECT_EQ(parse(" faults , cycles:upp,faults\r"), "faults 1 0x2 0;cycles:upp 0 0x0 0upp;");
  EXPECT_EQ(parse("LLC-load-misses,r1a8"), "LLC-load-misses 3 0x10002 0;r1a8 4 0x1a8 0;");
  EXPECT_EQ(parse("cpu/event=0x1c2,umask=3,period=1000,name=mine/k,cs"), "mine 4 0x1000003c2 1000k;cs 1 0x3 0;");
  EXPECT_EQ(parse("mem-loads,cpu/mem-loads/p"), "mem-loads 4 0x1cd 0;cpu/mem-loads/p 4 0x1cd 0p;");
  for (const auto& [bad, cause] : {std::pair("cpu/umask=256/", "too large"),
                                   {"cpu/edge/", "no term 'edge'"},
                                   {"cpu/loop/", "no term 'loop'"},
                                   {"cycles/period=0/", "out of range"},
                                   {"cs,", "empty name"},
                                   {"{cs,faults}", "groups"},
                                   {"cs/period=1", "two slashes"},
                                   {"cs:x", "modifiers"},
                                   {"mem-load", "mean mem-loads"}})
    EXPECT_THAT(parse(bad), testing::HasSubstr(cause));
}

}  // namespace
}  // namespace unspool::sources

// The page of a store: its time axis, and rates.

#include "report/page_tour.h"
#include "report/store_example.h"

namespace unspool::report {
namespace {

using test::StoreExample;
using testing::EndsWith;
using testing::HasSubstr;

struct InZone : Tour {
  void move_to(const std::string& zone) {
    act([=](test::Browser& browser) { browser.set_time_zone(zone); });
    reload();
  }
};

struct ASpikeIsSeenAndChosen : InZone {
  ASpikeIsSeenAndChosen() {
    views = StoreExample::with_spike().views("html");
    move_to("Asia/Tokyo");
    step("['zone', 'load-scale', 'no-agent', 'thread-count'].map(user.read)",
         "2026-02-01, Asia/Tokyo time,8 cores,No agent,2 executables");
    step("user.read('axis-of-time')", testing::StartsWith("01:00 | 01:10 | 01:20"));
    step("[26, 60, 150].map((bin) => user.heightAt(bin / 360))", "10,1,0");
    step("user.hoverTime(25.5 / 360)", "01:04:10 to 01:04:20 | 8 cores in use | 2 hosts watched for 10 s");
    step("user.hoverTime(150.5 / 360)", HasSubstr("01:25:10 | Idle: no samples"));
    step("user.hoverTime(0.75)", "01:40:00 to 01:50:00 | No agent sampled this time, so nothing is known of it");
    step(
        "Array.from(user.find('gaps').children, ({offsetLeft, offsetWidth}) => [offsetLeft, offsetWidth].map("
        "(pixels) => Math.round(60 * pixels / user.find('summary').offsetWidth)))",
        "40,10");
    step("user.drag(25.1 / 360, 26.9 / 360)", "01:04:10 to 01:04:30: 160 s");
    step("user.listed()", "compact serve main");
    step("user.click('#threads button', 'load-scale')", "1 core");
    step("[user.clipped(), user.faintTexts(), user.errors]", ",,");
  }
};

struct ASpikeKeepsItsHeightInANarrowWindow : InZone {
  ASpikeKeepsItsHeightInANarrowWindow() {
    constexpr uint64_t end_of_summer = 1'792'890'000;  // 2026-10-25T01:00:00Z
    views = StoreExample::with_spike(end_of_summer - 1800).views("html");
    width = 420;
    move_to("Europe/Berlin");
    step("[user.read('load-scale'), user.clipped()]", "8 cores,");
    step("user.drag(90.5 / 360, 269.5 / 360)", testing::StartsWith("02:45:00+02:00 to 02:15:00+01:00"));
  }
};

// Per host, `steady` takes half a core throughout. `slower` takes a tenth, until it triples as hosts are added.
struct ARangeIsComparedByItsRate : Tour {
  ARangeIsComparedByItsRate() {
    StoreExample now(10, 2);
    std::fill_n(now.coverage().bins.begin(), 5, Coverage::Bin{10 * second, 10 * second});
    now.fill(0, 5, 500, {"main", "steady"});
    now.fill(0, 5, 100, {"main", "slower"});
    now.fill(5, 10, 1000, {"main", "steady"});
    now.fill(5, 10, 600, {"main", "slower"});
    StoreExample old(360, 7);
    old.fill(0, 360, 3500, {"main", "steady"});
    old.fill(0, 360, 700, {"main", "slower"});
    old.fill(0, 360, 3, {"main", "rare"});
    views = now.views("html", &old);

    step("[user.read('amounts'), user.read('grown'), user.view()]",
         "Δ Rates,Higher rate than in the base,callers amounts");
    step("user.search('slower')", EndsWith("+20 s (×2.33)"));
    step("user.drag(0.05, 0.45) && user.read('matched')", EndsWith("no change"));
    step("user.drag(0.55, 0.75) && [user.read('caveat'), user.read('matched')]", ",Matched 37.5% (18 s), +12 s (×3)");
    step("user.search('steady')", EndsWith("no change"));
    step("user.search('rare')", EndsWith("(within sampling noise)"));
  }
};

TEST(StorePage, HasATimeAxisAndComparesRates) {
  take<ASpikeIsSeenAndChosen, ASpikeKeepsItsHeightInANarrowWindow, ARangeIsComparedByItsRate>();
}

}  // namespace
}  // namespace unspool::report

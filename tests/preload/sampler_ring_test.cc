// The ring between samplers and the recorder, with writers that die or never stop.

#include "sources/preloaded/sampler_ring.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "preload/ring_writer.h"

namespace unspool::sources {
namespace {

using preload::RecordKind;
using testing::ElementsAre;
using testing::IsEmpty;

class SharedRing : public testing::Test {
 protected:
  void SetUp() override { preload::attach_ring(ring.address().c_str()); }

  std::vector<std::string> drain() {
    std::vector<std::string> texts;
    ring.drain([&](const preload::Record& /*record*/, std::string_view text) { texts.emplace_back(text); });
    return texts;
  }

  static void die_in_mid_record() {
    const pid_t child = fork();
    if (child == 0) {
      preload::RecordWriter writer(RecordKind::named);
      if (!writer) _exit(1);
      *writer.payload<char>() = 'x';
      (void)raise(SIGKILL);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
  }

  SamplerRing ring{1'000'000};
};

TEST_F(SharedRing, AWriterThatDiesHoldsNobodyUp) {
  preload::write_text(RecordKind::named, "before");
  die_in_mid_record();
  preload::write_text(RecordKind::named, "after");
  EXPECT_THAT(drain(), ElementsAre("before", "after"));
  EXPECT_THAT(drain(), IsEmpty());
}

TEST_F(SharedRing, TheShardsOfDeadWritersAreUsedAgain) {
  for (uint32_t shard = 0; shard < ring.shared().shard_count; ++shard) die_in_mid_record();
  EXPECT_FALSE(preload::write_text(RecordKind::named, "refused"));
  EXPECT_THAT(drain(), IsEmpty());
  preload::write_text(RecordKind::named, "taken");
  EXPECT_THAT(drain(), ElementsAre("taken"));
}

TEST_F(SharedRing, ALiveWriterKeepsItsShard) {
  preload::write_text(RecordKind::named, "first");
  preload::RecordWriter writer(RecordKind::named);
  EXPECT_THAT(drain(), ElementsAre("first"));
  preload::write_text(RecordKind::named, "other");
  *writer.payload<char>() = 'x';
  writer.publish(1);
  EXPECT_THAT(drain(), ElementsAre("x", "other"));
}

TEST_F(SharedRing, AFullRingRefusesRecordsAndKeepsThoseItHas) {
  const std::string text(4000, 'x');
  size_t written = 0;
  while (preload::write_text(RecordKind::named, text)) ++written;
  EXPECT_EQ(drain().size(), written);
  EXPECT_TRUE(preload::write_text(RecordKind::named, text));
}

TEST_F(SharedRing, ARecordOfImpossibleSizeIsDropped) {
  {
    preload::RecordWriter writer(RecordKind::named);
    writer.publish(1);
    writer.record().payload_size = UINT32_MAX;
  }
  EXPECT_THAT(drain(), IsEmpty());
  preload::write_text(RecordKind::named, "next");
  EXPECT_THAT(drain(), ElementsAre("next"));
}

}  // namespace
}  // namespace unspool::sources

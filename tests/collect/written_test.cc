// Files of our own making, over the real addresses of tests/programs/tiny.c.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "collect/stacks.h"
#include "collect/written_file.h"
#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using Stacks = WrittenFile::Stacks;

constexpr uint32_t pid = 4100;
constexpr uint64_t base = 0x555500000000;
constexpr uint64_t kernel_pc = 0xffffffff81000100;
constexpr uint64_t user_marker = PERF_CONTEXT_USER;
constexpr uint64_t kernel_marker = PERF_CONTEXT_KERNEL;

const Words path = {"main", "outer", "first", "second", "third"};

std::string path_to(size_t depth) { return joined({path.begin(), path.begin() + static_cast<long>(depth) + 1}); }

// Newest first.
std::vector<ProgramCode::Call> calls_to(const ProgramCode& code, size_t depth) {
  std::vector<ProgramCode::Call> calls;
  for (size_t i = depth; i > 0; --i) calls.push_back(code.call(path[i - 1], path[i]));
  return calls;
}

// What frame pointers give while path[depth] is about to call on.
Addresses chain_to(const ProgramCode& code, size_t depth) {
  Addresses chain = {code.call(path[depth], path[depth + 1]).from};
  for (const ProgramCode::Call& call : calls_to(code, depth)) chain.push_back(call.returns_to);
  return chain;
}

class Written : public testing::Test {
 protected:
  static WrittenFile started(Stacks stacks, const ProgramCode& code) {
    WrittenFile file(stacks);
    file.exec({pid, pid, 1}, "tiny");
    file.map({pid, pid, 2}, code);
    return file;
  }

  void add_plain(WrittenFile& file, Moment moment, size_t depth, const ProgramCode& code) {
    Addresses chain = chain_to(code, depth);
    chain.insert(chain.begin(), user_marker);
    file.sample(moment, chain[1], chain);
  }

  void add_deferred(WrittenFile& file, Moment moment, size_t depth, uint64_t cookie) {
    file.sample(moment, chain_to(framed_, depth)[0], {WrittenFile::deferred_marker, cookie});
  }

  std::string save(const WrittenFile& file) const { return folder_.write("perf.data", file.contents()); }

  TempFolder folder_;
  const ProgramCode framed_{program_path("tiny_fp"), base};
};

TEST_F(Written, BranchRecordsGiveTheOpenCallsAsPerfDoes) {
  const ProgramCode code(program_path("tiny_gcc"), base);
  WrittenFile file = started(Stacks::branch_records, code);
  Counts expected;
  uint64_t time = 10;
  for (size_t depth = 1; depth < path.size(); ++depth) {
    // At both places a frame-pointer chain would lack the caller. The kernel lists its own attempt too.
    for (const uint64_t pc : {code.entry(path[depth]), code.instruction(path[depth], "ret")}) {
      file.sample({pid, pid, ++time}, pc, {user_marker, pc, code.entry("spin") + 1}, calls_to(code, depth));
      ++expected[path_to(depth)];
    }
  }
  const std::string saved = save(file);
  EXPECT_EQ(counts_of(perf_samples(saved)), expected);
  EXPECT_EQ(counts_of(our_stacks(saved)), expected);
}

TEST_F(Written, BranchRecordsLieUnderKernelFrames) {
  WrittenFile file = started(Stacks::branch_records, framed_);
  file.sample({pid, pid, 10}, kernel_pc, {kernel_marker, kernel_pc, user_marker, framed_.entry("third")},
              calls_to(framed_, 4));
  const std::string saved = save(file);
  for (Words frames : {names_of(perf_samples(saved).at(0)), our_stacks(saved).at(0).frames}) {
    frames.pop_back();
    EXPECT_EQ(frames, path);
  }
}

TEST_F(Written, BranchRecordsThatHaveLostTheOuterCallsAreIncomplete) {
  WrittenFile file = started(Stacks::branch_records, framed_);
  std::vector<ProgramCode::Call> calls = calls_to(framed_, 4);
  calls.resize(2);
  file.sample({pid, pid, 10}, framed_.entry("third"), {user_marker, framed_.entry("third")}, calls);
  const FoldedStack stack = our_stacks(save(file)).at(0);
  EXPECT_EQ(joined(stack.frames), "first;second;third");
  EXPECT_NE(stack.incomplete, "");
}

// Such an event gives the instruction that caused it, while the chain starts where the interrupt came.
TEST_F(Written, APreciseEventKeepsItsChain) {
  WrittenFile file = started(Stacks::frame_pointers, framed_);
  Addresses chain = chain_to(framed_, 3);
  chain.insert(chain.begin(), user_marker);
  file.sample({pid, pid, 10}, framed_.entry("second"), chain);
  const std::string saved = save(file);
  EXPECT_EQ(counts_of(perf_samples(saved)), (Counts{{path_to(3), 1}}));
  EXPECT_EQ(counts_of(our_stacks(saved)), (Counts{{path_to(3), 1}}));
}

TEST_F(Written, DeferredChainsJoinByThreadAndCookie) {
  constexpr uint32_t other = pid + 1;
  WrittenFile file = started(Stacks::deferred, framed_);
  file.new_thread({pid, other, 3});
  for (uint64_t time = 10; time < 13; ++time) add_deferred(file, {pid, pid, time}, 3, 7);
  add_deferred(file, {pid, other, 13}, 1, 7);
  for (int round = 0; round < 3; ++round) file.end_round();
  file.deferred_chain({pid, other, 14}, 7, chain_to(framed_, 1));
  file.deferred_chain({pid, pid, 15}, 7, chain_to(framed_, 3));
  for (uint64_t time = 16; time < 18; ++time) add_deferred(file, {pid, pid, time}, 2, 8);
  file.deferred_chain({pid, pid, 18}, 8, chain_to(framed_, 2));
  EXPECT_EQ(counts_of(our_stacks(save(file))), (Counts{{path_to(1), 1}, {path_to(2), 2}, {path_to(3), 3}}));
}

TEST_F(Written, ASampleWhoseDeferredChainIsLostStaysAndBorrowsNoOther) {
  WrittenFile file = started(Stacks::deferred, framed_);
  add_deferred(file, {pid, pid, 10}, 3, 7);
  file.lost({pid, pid, 11}, 1);
  add_deferred(file, {pid, pid, 12}, 2, 8);
  file.deferred_chain({pid, pid, 13}, 8, chain_to(framed_, 2));
  add_deferred(file, {pid, pid, 14}, 1, 9);  // and the recording ends
  const std::vector<FoldedStack> stacks = our_stacks(save(file));
  EXPECT_EQ(counts_of(stacks), (Counts{{"second", 1}, {path_to(2), 1}, {"outer", 1}}));
  for (const FoldedStack& stack : stacks) EXPECT_TRUE(stack.frames.size() > 1 || !stack.incomplete.empty());
}

TEST_F(Written, AKernelSampleWhoseChainIsLostIsIncompleteBeforeAndAfterConversion) {
  WrittenFile file = started(Stacks::deferred, framed_);
  add_deferred(file, {pid, pid, 9}, 1, 6);
  file.deferred_chain({pid, pid, 10}, 6, chain_to(framed_, 1));
  file.sample({pid, pid, 11}, kernel_pc, {kernel_marker, kernel_pc, WrittenFile::deferred_marker, 7});
  const std::string chains = folder_ / "chains.data";
  output_of({tool_path(), "convert", save(file), "-o", chains});
  EXPECT_EQ(perf_samples(chains).at(1).frames.size(), 1);
  for (const std::string& saved : {save(file), chains}) {
    const std::vector<FoldedStack> stacks = our_stacks(saved);
    ASSERT_EQ(stacks.size(), 2);
    for (const FoldedStack& stack : stacks) EXPECT_NE(stack.incomplete, "") << joined(stack.frames);
  }
}

TEST_F(Written, AChainThatOutgrowsItsRecordIsCutToFit) {
  WrittenFile file = started(Stacks::deferred, framed_);
  Addresses chain = chain_to(framed_, 3);
  chain.resize(8186, chain.back());  // as many as a record holds
  add_deferred(file, {pid, pid, 10}, 3, 7);
  file.deferred_chain({pid, pid, 11}, 7, chain);
  const std::string chains = folder_ / "chains.data";
  output_of({tool_path(), "convert", save(file), "-o", chains});
  const Words frames = names_of(perf_samples(chains).at(0));
  EXPECT_GT(frames.size(), 8000);
  EXPECT_EQ(frames.back(), "second");
  EXPECT_NE(our_stacks(chains).at(0).incomplete, "");
}

// Two builds take turns at one address, so a sample that is replayed out of its time gets other names.
TEST_F(Written, RecordsAreReplayedInTheOrderOfTheirTimes) {
  const ProgramCode unoptimised(program_path("tiny_O0"), base);
  WrittenFile file(Stacks::frame_pointers);
  constexpr uint64_t turns = 40;
  constexpr uint64_t steps = 5;
  std::vector<std::vector<uint64_t>> rounds(turns + 1);
  std::mt19937 random(1);
  for (uint64_t tick = 0; tick < turns * steps; ++tick) rounds[tick / steps + random() % 2].push_back(tick);

  Counts expected;
  for (std::vector<uint64_t>& round : rounds) {
    std::ranges::shuffle(round, random);
    for (const uint64_t tick : round) {
      const bool is_odd = tick / steps % 2 != 0;
      const std::string name = is_odd ? "odd" : "even";
      const ProgramCode& code = is_odd ? unoptimised : framed_;
      const Moment moment = {pid, pid, (tick + 1) * 100'000'000};
      if (tick % steps == 0) {
        file.exec(moment, name);
      } else if (tick % steps == 1) {
        file.map(moment, code);
      } else {
        add_plain(file, moment, tick % steps - 1, code);
        ++expected[name + ";" + path_to(tick % steps - 1)];
      }
    }
    file.end_round();
  }

  const std::string saved = save(file);
  Counts ours;
  Counts perfs;
  for (const FoldedStack& stack : our_stacks(saved)) ours[stack.comm + ";" + joined(stack.frames)] += stack.count;
  for (const PerfSample& sample : perf_samples(saved))
    ++perfs[sample.heading.substr(0, sample.heading.find(' ')) + ";" + joined(names_of(sample))];
  EXPECT_EQ(perfs, expected);
  EXPECT_EQ(ours, expected);
}

}  // namespace
}  // namespace unspool::test

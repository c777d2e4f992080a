#include "profile/query/call_totals.h"

#include <gtest/gtest.h>

#include <random>

#include "profile/example.h"

namespace unspool::profile {
namespace {

class CallTotals : public testing::Test, protected test::Example {};

TEST_F(CallTotals, EqualThoseOfEachSampleAlone) {
  const std::vector<const char*> names = {"a", "b", "c"};
  std::mt19937 random;
  for (int i = 0; i < 500; ++i) {
    std::vector<Call> path;
    for (size_t depth = random() % 5; depth > 0; --depth) path.emplace_back(names[random() % 3]);
    add(1, names[random() % 2], path);
    profile().samples.back().weight = 1 + random() % 1000;
    Sample shared = profile().samples[random() % profile().samples.size()];
    shared.thread = profile().samples.back().thread;
    profile().samples.push_back(shared);
  }

  FrameNames frame_names(profile());
  const std::vector<CallNode> tree = add_up_calls(profile(), frame_names);
  const SubtreeSums totals(tree, &CallNode::self);
  std::vector<std::string> paths(tree.size());
  std::vector<uint64_t> expected_totals(tree.size());
  std::string lines;
  for (uint32_t id = 1; id < tree.size(); ++id) {
    paths[id] = (tree[id].parent == 0 ? "" : paths[tree[id].parent] + ";") + frame_names[tree[id].name].text;
    if (tree[id].self > 0) lines += paths[id] + " " + std::to_string(tree[id].self) + "\n";
    for (uint32_t node = id; node != no_id; node = tree[node].parent) expected_totals[node] += tree[id].self;
  }
  EXPECT_EQ(lines, test::list_paths(profile(), &Sample::weight));
  for (uint32_t id = 0; id < tree.size(); ++id) ASSERT_EQ(totals[id], expected_totals[id]) << paths[id];
}

TEST_F(CallTotals, DoubtsHaveTheWeightThatPassesThrough) {
  add_weighing(5, {{"main", Method::code}, "f"});
  add_weighing(70, {{"main", Method::frame_pointer}, "g"});
  add_weighing(900, {"main"});
  FrameNames names(profile());
  CallDetails details;
  const std::vector<CallNode> tree = add_up_calls(profile(), names, &details);
  ASSERT_EQ(names[tree.at(2).name].text, "main");
  EXPECT_EQ(details.weight_found_by(Method::code, 2), 5);
  EXPECT_EQ(details.weight_found_by(Method::frame_pointer, 2), 70);
  EXPECT_EQ(std::ranges::count(tree, true, &CallNode::is_guessed), 1);
}

}  // namespace
}  // namespace unspool::profile

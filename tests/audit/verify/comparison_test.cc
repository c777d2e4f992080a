// What counts as right, cut, wrong and excused.

#include <gmock/gmock.h>

#include "audit/verify/comparison.h"

namespace unspool::verify {
namespace {

using testing::ElementsAre;

const Caller root = {{0x100, 0x9000}};
const Caller catcher = {{0x200, 0x8000}, &root};
const Caller thrower = {{0x300, 0x7000}, &catcher};
const StackFrame installing = {0x400, 0x6000, true};
const TrueStack truth = {installing, &thrower};
const TrueStack target = {{0x250, 0x8000, true}, &root};

Answer answer(std::vector<StackFrame> frames, Ending ending = Ending::complete) {
  return {std::move(frames), {}, ending};
}

TEST(Comparison, TellsCutFromWrong) {
  EXPECT_EQ(compare(answer(truth.frames()), truth), Verdict::right);
  EXPECT_EQ(compare(answer(truth.frames(), Ending::no_unwind_info), truth), Verdict::cut);
  EXPECT_EQ(compare(answer({installing, thrower.frame}, Ending::stack_unreadable), truth), Verdict::cut);
  EXPECT_EQ(compare(answer({installing, thrower.frame}), truth), Verdict::wrong);
  EXPECT_EQ(compare(answer({installing, catcher.frame}, Ending::stack_unreadable), truth), Verdict::wrong);
  EXPECT_EQ(compare(answer({installing, {0x300, 0x7008}, catcher.frame, root.frame}), truth), Verdict::wrong);
  EXPECT_EQ(compare(answer({installing, thrower.frame, catcher.frame, root.frame, root.frame}), truth), Verdict::wrong);
}

// The faults among the answers, given at the instructions just before a jump to the target.
std::vector<Verdict> verdicts_before_jump(const std::vector<Answer>& answers) {
  std::vector<Verdict> verdicts;
  StackVerifier verifier([&](const Fault& fault) { verdicts.push_back(fault.verdict); });
  for (const Answer& each : answers) verifier.check(each, truth, nullptr);
  verifier.note_transfer(truth, target);
  return verdicts;
}

const Answer right = answer(truth.frames());
const Answer early = answer({installing, {0x250, 0x8000}, root.frame});

TEST(StackVerifier, ExcusesTheTargetsStackOrACutOneButNoMixture) {
  EXPECT_THAT(verdicts_before_jump({right, early, answer({installing}, Ending::bad_return_address),
                                    answer({installing, thrower.frame, root.frame}),
                                    answer({installing, {0x999, 0x7000}, root.frame}), answer({installing})}),
              ElementsAre(Verdict::early, Verdict::torn, Verdict::wrong, Verdict::wrong, Verdict::wrong));
}

TEST(StackVerifier, DoesNotExcuseAStackThatWasNeverRight) {
  EXPECT_THAT(verdicts_before_jump({answer({installing}, Ending::bad_table)}), ElementsAre(Verdict::cut));
}

TEST(StackVerifier, DoesNotExcuseWhatCameLongBeforeTheJump) {
  const Answer cut = answer({installing}, Ending::bad_return_address);
  std::vector<Answer> answers(StackVerifier::longest_installation + 2, right);
  answers[1] = answers[2] = cut;
  answers[answers.size() - StackVerifier::longest_lead - 1] = answers[answers.size() - StackVerifier::longest_lead] =
      early;
  EXPECT_THAT(verdicts_before_jump(answers), ElementsAre(Verdict::cut, Verdict::torn, Verdict::wrong, Verdict::early));
}

}  // namespace
}  // namespace unspool::verify

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/support/algorithms.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using PathSignal = PathFeedback::Signal;

struct Chooser {
  Chooser(const std::string& name, const Given& given)
      : algorithm(with_settings(make_path_algorithm(name), given)),
        paths(algorithm->start_flow({10us, 100us, RandomStream(1)})) {}

  [[nodiscard]] std::vector<int> next(std::size_t count) const {
    std::vector<int> chosen(count);
    for (int& each : chosen) each = paths->choose({});
    return chosen;
  }

  [[nodiscard]] std::set<int> set_of_next(std::size_t count) const {
    const std::vector<int> chosen = next(count);
    return {chosen.begin(), chosen.end()};
  }

  std::unique_ptr<PathAlgorithm> algorithm;
  std::unique_ptr<PathChooser> paths;
};

TEST(Spray, UsesEveryValueOnceInEachPass) {
  const Chooser chooser("spray", {{"entropies", "4"}});
  for (int pass = 0; pass < 10; ++pass) EXPECT_THAT(chooser.next(4), UnorderedElementsAre(0, 1, 2, 3));
}

TEST(Reps, ReusesTheNewestCleanValuesOnceAndKeepsToThemWhileFrozen) {
  const Chooser chooser("reps", {{"memory", "3"}, {"entropies", "64"}, {"freeze", "1ms"}});
  for (const int entropy : {101, 102, 103, 104})
    chooser.paths->on_feedback({}, {PathSignal::kClean, entropy});
  chooser.paths->on_feedback({}, {PathSignal::kMarked, 105});
  EXPECT_THAT(chooser.next(3), ElementsAre(102, 103, 104));
  EXPECT_THAT(chooser.next(20), testing::Each(testing::Lt(64)));

  chooser.paths->on_feedback({}, {PathSignal::kLost, 7});
  EXPECT_THAT(chooser.next(20), testing::Each(testing::Lt(64)));  // only a timeout freezes it
  chooser.paths->on_feedback({}, {.signal = PathSignal::kLost, .by_timeout = true});
  EXPECT_THAT(chooser.set_of_next(20), ElementsAre(102, 103, 104));
  chooser.paths->on_feedback(2ms, {PathSignal::kClean, 106});
  EXPECT_THAT(chooser.next(16), testing::Each(testing::Lt(64)));
  EXPECT_THAT(chooser.next(1), ElementsAre(106));
}

TEST(MrcPaths, SkipsAMarkedValueOnceAndRestsABadOneUntilItsProbeIsAnswered) {
  const Chooser chooser("mrc", {{"entropies", "4"}, {"skip_chance", "1"}});
  PathChooser& paths = *chooser.paths;
  paths.on_feedback({}, {PathSignal::kMarked, 2});
  EXPECT_THAT(chooser.next(3), UnorderedElementsAre(0, 1, 3));
  EXPECT_THAT(chooser.set_of_next(8), ElementsAre(0, 1, 2, 3));

  paths.on_feedback(5us, {PathSignal::kLost, 1});
  paths.on_feedback(5us, {PathSignal::kClean, 1});  // late data proves nothing
  EXPECT_THAT(chooser.set_of_next(30), ElementsAre(0, 2, 3));
  EXPECT_EQ(paths.next_probe_at(), 5us);
  EXPECT_EQ(paths.take_probe(5us), 1);
  EXPECT_EQ(paths.next_probe_at(), 105us);
  paths.on_feedback(20us, {PathSignal::kClean, 1, true});
  EXPECT_EQ(paths.next_probe_at(), kNever);
  EXPECT_THAT(chooser.set_of_next(8), ElementsAre(0, 1, 2, 3));

  for (const int entropy : {0, 1, 2, 3}) {
    EXPECT_TRUE(paths.has_path());
    paths.on_feedback({}, {PathSignal::kLost, entropy});
  }
  EXPECT_FALSE(paths.has_path());
}

}  // namespace
}  // namespace sluice::test

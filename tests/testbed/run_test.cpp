// Sluice as a library.
#include "testbed/run.hpp"

#include <gmock/gmock.h>

#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

TEST(Library, RunsAnExperimentAndPrintsNothing) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const RunResult result = sluice::run(experiment_of(kOneFlow));
  EXPECT_EQ(testing::internal::GetCapturedStderr() + testing::internal::GetCapturedStdout(), "");
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_EQ(result.totals.nics.bytes_delivered, 10 * kMB);
}

TEST(Library, AnObserverHearsOfTheRunAndCanEndIt) {
  struct : Observer {
    std::vector<std::string> heard;
    Time now{};

    void on_start(const Experiment& /*experiment*/) override { heard.emplace_back("start"); }
    void on_progress(const Progress& progress) override { now = progress.now; }
    void on_end() override { heard.emplace_back("end"); }
    bool wants_to_stop() override { return now >= 300us; }
  } observer;
  const RunResult result = sluice::run(experiment_of(kOneFlow), {.observer = &observer});
  EXPECT_THAT(observer.heard, testing::ElementsAre("start", "end"));
  EXPECT_EQ(result.status, Status::kInterrupted);
  EXPECT_EQ(result.duration, 300us);
  EXPECT_EQ(result.jobs.at(0).time, std::nullopt);
}

TEST(Library, ResultsComeFromTheRecordAloneWhicheverEngineMadeIt) {
  struct Forger : Engine {
    RunRecord run(const Experiment& experiment, const Recording& /*recording*/,
                  Observer& /*observer*/) override {
      RunRecord record = record_of(experiment);
      record.nodes.back().value().ports[0].counters.ecn_marks = 7;
      return record;
    }
  } engine;
  EXPECT_EQ(sluice::run(experiment_of(kOneFlow), {.engine = &engine}).totals.ecn_marks, 7);
}

}  // namespace
}  // namespace sluice::test

#include <gmock/gmock.h>

#include "tests/support/frames.hpp"
#include "tests/support/runs.hpp"
#include "traffic-gen/workload/rank_runner.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;

constexpr const char* kRing = R"(
[[job]]
name = "r"
pattern = "all-reduce"
verify = true
)";

TEST(AllReduce, MovesWhatTheorySaysAndGetsTheSumRightAtAnySize) {
  for (const int ranks : {2, 3, 7}) {
    for (const Bytes size : {4, 20, 4096, 1'000'004}) {
      const RunResult result = run(kRing, {"topology.hosts=" + std::to_string(ranks),
                                           "job.r.size=" + std::to_string(size) + "B", "job.r.chunk=10KB"});
      EXPECT_EQ(result.status, Status::kCompleted) << ranks << " " << size;
      EXPECT_EQ(result.jobs[0].wrong, 0);
      EXPECT_EQ(result.totals.nics.bytes_delivered, size * 2 * (ranks - 1));
    }
  }
}

TEST(AllReduce, UnpipelinedItPaysTheLatencyInEveryRound) {
  // 6 rounds of one 4096 B packet (4198 B on the wire) over two hops; in all but the first, the 86 B ACK of
  // the round before leaves ahead of it. Then the last ACK comes back.
  const RunResult result = run(kRing, {"topology.hosts=4", "job.r.size=16KiB"});
  EXPECT_NEAR(time_us(result), 6 * 2 * (1 + 4198 * 80e-6) + 5 * 86 * 80e-6 + 2 * (1 + 86 * 80e-6), 1e-9);
  EXPECT_NEAR(result.jobs[0].busbw_gbps.value(), 16384 * 1.5 * 8e-3 / time_us(result), 1e-9);
}

TEST(AllReduce, PipeliningHidesTheLatency) {
  const std::vector<std::string> far{"topology.delay=10us", "job.r.size=8MiB", "job.r.verify=false"};
  std::vector<std::string> unpipelined = far;
  unpipelined.insert(unpipelined.end(), {"job.r.pipeline=1", "job.r.chunk=1MiB"});
  // 14 rounds of 1 MiB take 85.6 us each on the wire. Either each waits 20 us more, or only the last, twice.
  EXPECT_NEAR(time_us(run(kRing, unpipelined)), 14 * (85.6 + 20.3) + 20, 5);
  EXPECT_NEAR(time_us(run(kRing, far)), 14 * 85.6 + 40, 5);
}

TEST(AllReduce, ScatterPutsNeighboursOnDifferentLeaves) {
  const Experiment experiment =
      experiment_of(kRing, {"topology.kind=leaf-spine", "topology.leaves=3", "topology.hosts_per_leaf=2",
                            "job.r.placement=scatter"});
  EXPECT_THAT(experiment.jobs[0].hosts, ElementsAre(0, 2, 4, 1, 3, 5));
}

TEST(Verify, OneWrongBitReachesEveryRankAndFailsTheRun) {
  bool done = false;
  const RunResult result =
      run(kRing, {"topology.hosts=4", "job.r.size=1MiB"}, {.tap = corrupt_one_frame(done, true)});
  EXPECT_EQ(result.jobs[0].wrong, 4);
  EXPECT_EQ(result.status, Status::kFailed);
}

TEST(Verify, TheIcrcCatchesCorruptionAndTheTransportRepairsIt) {
  bool done = false;
  const RunResult result =
      run(kRing, {"topology.hosts=4", "job.r.size=1MiB"}, {.tap = corrupt_one_frame(done, false)});
  EXPECT_EQ(drops(result, DropCause::kBadIcrc), 1);
  EXPECT_EQ(result.jobs[0].wrong, 0);
  EXPECT_EQ(result.status, Status::kCompleted);
}

TEST(Verify, APieceTwiceInPlaceOfAnotherIsWrong) {
  const Step receive{.kind = Step::Kind::kReceive, .size = 16, .data = {.expected_weight = input_weight(1)}};
  ByteVector piece(8);
  write_words(RankPayload(1).content_of(receive, nullptr), 0, piece);
  RankPayload payload(0);
  payload.write({}, 0, piece);  // before the receive is posted
  payload.start_receive(receive);
  payload.write({}, 0, piece);
  EXPECT_EQ(payload.wrong(), 0);
  payload.finish_receive({}, nullptr);
  EXPECT_EQ(payload.wrong(), 1);
}

TEST(Verify, ABufferOfRunsGivesTheSumsOfAPlainArray) {
  RandomStream draws(1);
  WeightBuffer buffer(input_weight(0));
  const auto words_of = [](const WeightBuffer& source) {
    std::vector<std::uint32_t> words(64);
    write_words(source.runs(0, 64), 0, {reinterpret_cast<std::uint8_t*>(words.data()), 256});
    return words;
  };
  std::vector<std::uint32_t> plain = words_of(buffer);
  for (int round = 0; round < 200; ++round) {
    const std::uint32_t first = draws.below(60);
    std::vector<std::uint32_t> words(1 + draws.below(4));
    for (std::uint32_t& word : words) word = static_cast<std::uint32_t>(draws.next()) * draws.below(2);
    std::vector<WeightRun> runs;
    read_words({reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size()}, first, runs);
    const bool adds = draws.chance(0.5);
    for (const WeightRun& each : runs) adds ? buffer.add(each) : buffer.store(each);
    for (std::size_t at = 0; at < words.size(); ++at)
      plain[first + at] = words[at] + (adds ? plain[first + at] : 0);
    ASSERT_EQ(words_of(buffer), plain);
  }
}

TEST(Flows, AMessageOverOneGibibyteTakesSeveralWrites) {
  std::vector<std::uint32_t> lengths;
  const Tap note_lengths = [&](LinkEnd from, Time /*at*/, const Frame& frame) {
    const RocePacket packet = roce_in(frame).value();
    if (from.node == 1 && has_reth(packet.opcode())) lengths.push_back(packet.dma_length());
    return true;
  };
  const RunResult result = run(kOneFlow, {"job.f.size=1025MiB"}, {.tap = note_lengths});
  EXPECT_THAT(lengths, ElementsAre(kGiB, kMiB));
  EXPECT_EQ(result.jobs[0].flows.size(), 1);
  EXPECT_EQ(result.totals.nics.bytes_acknowledged, 1025 * kMiB);
}

TEST(Flows, TwoBetweenTheSameHostsShareThePort) {
  const RunResult result = run(kOneFlow, {"job.f.from=1,1", "job.f.size=1MB", "job.f.verify=true"});
  EXPECT_NEAR(to_us(result.jobs[0].fct.value().p50), time_us(result), 0.5);
  EXPECT_EQ(result.jobs[0].wrong, 0);
}

class ListedSteps final : public Schedule {
 public:
  explicit ListedSteps(std::vector<Step> steps) : steps_(std::move(steps)) {}
  std::optional<Step> next() override {
    return next_ < steps_.size() ? std::optional(steps_[next_++]) : std::nullopt;
  }
  [[nodiscard]] std::size_t lookahead() const override { return 2; }

 private:
  std::vector<Step> steps_;
  std::size_t next_ = 0;
};

struct Recorder final : Messenger {
  void send(const OutgoingMessage& message, Time now) override {
    sends.push_back(now);
    cookie = message.cookie;
  }
  void wake_at(Time time) override { wake = time; }
  std::vector<Time> sends;
  std::uint64_t cookie = 0;
  Time wake = kNever;
};

TEST(RankRunner, FollowsDependenciesAndMatchesAMessageThatCameEarly) {
  Recorder host;
  RankRunner runner(
      std::make_unique<ListedSteps>(std::vector<Step>{{.kind = Step::Kind::kCompute, .duration = 5us},
                                                      {.kind = Step::Kind::kReceive, .after = {0}},
                                                      {.kind = Step::Kind::kSend, .after = {0, 1}}}),
      host, 1us);
  runner.on_due(1us);
  runner.on_received({}, 2us);
  EXPECT_EQ(host.wake, 6us);
  runner.on_due(6us);
  EXPECT_THAT(host.sends, ElementsAre(6us));
  EXPECT_EQ(runner.record().finished_at, std::nullopt);
  runner.on_sent(host.cookie, 9us);
  EXPECT_EQ(runner.record().finished_at, 9us);
}

}  // namespace
}  // namespace sluice::test

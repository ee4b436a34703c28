#include <gmock/gmock.h>

#include "core/deadline_tree.hpp"
#include "core/error.hpp"
#include "core/fifo.hpp"
#include "core/quantity.hpp"
#include "core/random.hpp"
#include "core/settings.hpp"
#include "core/spelling.hpp"
#include "core/time_series.hpp"

namespace sluice {
namespace {

template <class Parse>
std::string refusal_of(Parse parse, const char* text) {
  try {
    parse(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

using testing::HasSubstr;

TEST(Rate, SerialisesExactlyWhereTheArithmeticIsWhole) {
  EXPECT_EQ(Rate::gbps(100).time_for_frame(4178), Time{4178 * 80});
  EXPECT_EQ(Rate::gbps(400).time_for(10'000'000'000), 200ms);
  EXPECT_EQ(Rate::mbps(1).time_for_frame(4178), 33424us);
  EXPECT_EQ(Rate::gbps(100).bytes_in(2us), 25'000);
}

TEST(Rate, RoundsUpAndSaturates) {
  EXPECT_EQ(Rate::gbps(3).time_for_frame(1), Time{2667});
  EXPECT_EQ(Rate::mbps(1).time_for(kTiB), kNever);
}

TEST(Quantity, ReadsUnitsAsPeopleWriteThem) {
  for (const char* text :
       {"100Gbps", "100G", "100 Gbit/s", "100gbps", "100Gb/s", "0.1Tbps", "1e5Mbps", "100GbE"}) {
    EXPECT_EQ(parse_rate(text), Rate::gbps(100)) << text;
  }
  for (const char* text : {"1500ns", "1.5us", "1.5 \u00B5s", "1.5\u03BCs", "0.0015ms", " 1.5usec "}) {
    EXPECT_EQ(parse_time(text), 1500ns) << text;
  }
  EXPECT_EQ(parse_size("64MiB"), 67'108'864);
  EXPECT_EQ(parse_size("1.5 MB"), 1'500'000);
  EXPECT_EQ(parse_size("400kb"), 400'000);
  EXPECT_EQ(parse_size("0"), 0);
}

TEST(Quantity, RefusesWhatIsAmbiguousAndSaysWhy) {
  EXPECT_THAT(refusal_of(parse_rate, "100"), HasSubstr(R"(did you mean "100Gbps")"));
  EXPECT_THAT(refusal_of(parse_rate, "100GB"), HasSubstr("reads as bytes"));
  EXPECT_THAT(refusal_of(parse_rate, "0Gbps"), HasSubstr("above zero"));
  EXPECT_THAT(refusal_of(parse_size, "4Mb"), HasSubstr("reads as bits"));
  EXPECT_THAT(refusal_of(parse_size, "64M"), HasSubstr("power of ten or of two"));
  EXPECT_THAT(refusal_of(parse_size, "1,500B"), HasSubstr("comma"));
  EXPECT_THAT(refusal_of(parse_size, "1e30GB"), HasSubstr("too large"));
  EXPECT_THAT(refusal_of(parse_time, "-1us"), HasSubstr("negative"));
  EXPECT_THAT(refusal_of(parse_time, "nan us"), HasSubstr("not a number"));
}

TEST(Quantity, FormatsSoThatParsingGivesTheValueBack) {
  EXPECT_EQ(format_size(32 * kMiB), "32MiB");
  EXPECT_EQ(format_size(1'600'000), "1.6MB");
  EXPECT_EQ(format_time(4096ns), "4.096us");
  RandomStream draws(1);
  for (int round = 0; round < 2000; ++round) {
    std::int64_t value = 1 + draws.below(1'000'000);
    for (std::uint32_t zeros = draws.below(9); zeros > 0; --zeros) value *= 10;
    EXPECT_EQ(parse_size(format_size(value)), value);
    EXPECT_EQ(parse_time(format_time(Time{value})), Time{value});
    EXPECT_EQ(parse_rate(format_rate(Rate::bps(value))).in_bps(), value);
  }
}

TEST(Random, MixesAsSplitMix64Does) {
  // The first output of SplitMix64 from seed 0.
  EXPECT_EQ(mix_bits(0x9E3779B97F4A7C15ULL), 0xE220A8397B1DCDAFULL);
}

TEST(Random, ForksDifferAndChanceIsUnbiased) {
  const RandomStream root(7);
  EXPECT_NE(root.fork("ecn").next(), root.fork("loss").next());
  EXPECT_NE(root.fork(1).fork(2).next(), root.fork(2).fork(1).next());
  RandomStream draws = root;
  int hits = 0;
  for (int round = 0; round < 100'000; ++round) hits += draws.chance(0.2) ? 1 : 0;
  EXPECT_NEAR(hits, 20'000, 4 * 127);  // four standard deviations
}

TEST(DeadlineTree, AgreesWithALinearSearchAsItGrows) {
  DeadlineTree tree;
  std::vector<Time> deadlines;
  RandomStream draws(3);
  for (int round = 0; round < 5000; ++round) {
    if (round % 100 == 0) {
      tree.add_slot();
      deadlines.push_back(kNever);
    }
    const std::uint32_t slot = draws.below(static_cast<std::uint32_t>(deadlines.size()));
    tree.set(slot, deadlines[slot] = Time{draws.below(20)});
    const auto first = std::ranges::min_element(deadlines);
    ASSERT_EQ(tree.earliest(), *first);
    ASSERT_EQ(tree.earliest_slot(), first - deadlines.begin());
  }
}

TEST(Spelling, FindsTheLikelyName) {
  const std::vector<std::string> names{"buffer", "balance", "ecn.kmin", "ecn.kmax"};
  EXPECT_EQ(closest_name("bufer", names), "buffer");
  EXPECT_EQ(closest_name("Buffer_Size", names), "buffer");
  EXPECT_EQ(closest_name("kmax", names), "ecn.kmax");
  EXPECT_EQ(closest_name("colour", names), "");
}

TEST(Settings, OneDeclarationReadsWritesAndRefuses) {
  Time period = 4us;
  std::optional<Bytes> limit;
  double share = 0;
  Settings settings;
  const Setting& timer = settings.add("period", period, kind::Duration{1us, 1s}, "");
  const Setting& size = settings.add_automatic("limit", limit, kind::Size{0, kMiB}, "");
  const Setting& chance = settings.add("share", share, kind::kProbability, "");

  EXPECT_EQ(timer.write().value().text(), "4us");
  EXPECT_EQ(size.write().value().text(), "auto");
  size.read({"2KiB"});
  chance.read({"0.1%"});
  EXPECT_EQ(limit, 2048);
  EXPECT_DOUBLE_EQ(share, 0.001);
  EXPECT_THAT(refusal_of([&](const char* text) { timer.read({text}); }, "2s"), HasSubstr("from 1us to 1s"));
  EXPECT_THAT(refusal_of([&](const char* text) { chance.read({text}); }, "nan"), HasSubstr("from 0 to 1"));
  EXPECT_EQ(period, 4us);
}

TEST(Fifo, KeepsOrderWhenABurstWrapsOrMakesItGrow) {
  Fifo<int> queue;
  int pushed = 0;
  int popped = 0;
  for (std::size_t size = 0; size < 40; ++size) {
    std::vector<int> burst(size);
    for (int& item : burst) item = pushed++;
    queue.push(burst);
    while (popped < pushed - 3) ASSERT_EQ(queue.pop(), popped++);
  }
}

TEST(TimeSeries, AFullOneGrowsCoarserAndKeepsItsPeaksAndItsTotal) {
  PeakSeries series(1us, 8);
  Spans spans(4);
  for (int index = 0; index < 30; ++index) {
    series.note(index * 1us, index * 1us, index == 5 ? 99 : index);
    spans.add(index * index * 1us, index * index * 1us + 500ns);
  }
  EXPECT_EQ(series.period(), 4us);
  EXPECT_EQ(series.peaks(), (std::vector<Bytes>{3, 99, 11, 15, 19, 23, 27, 29}));
  EXPECT_LE(spans.all().size(), 4);
  Time total{};
  for (const Spans::Span& span : spans.all()) total += span.to - span.from - span.gaps;
  EXPECT_EQ(total, 30 * 500ns);
}

}  // namespace
}  // namespace sluice

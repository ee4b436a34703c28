// The algorithms of cc/switch/, in a fabric. Leaf 0 is node 8, and its ports from 4 on lead to the spines.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>

#include "model/route_weights.hpp"
#include "tests/support/runs.hpp"
#include "wire/format/notice.hpp"

namespace sluice::test {
namespace {

constexpr const char* kAcross = R"(
topology = { kind = "leaf-spine", leaves = 2, spines = 4, hosts_per_leaf = 4 }
job.f = { pattern = "flows", from = "0-3", to = "4-7", size = "8MB" }
)";

std::string with_slow_link(const std::string& leaf, const std::string& rate) {
  return fmt::format("{}event = [{{ link = ['{}', 'spine0'], rate = '{}' }}]", kAcross, leaf, rate);
}

/// Of the bytes that reach leaf 1.
double share_by_spine0(const RunResult& result) {
  std::array<double, 4> sent{};
  for (std::size_t spine = 0; spine < sent.size(); ++spine)
    sent[spine] = static_cast<double>(
        port_between(result, fmt::format("spine{}", spine), "leaf1").counters.sent[3].bytes);
  return sent[0] / std::reduce(sent.begin(), sent.end());
}

TEST(RouteWeights, AreTheCapacityBehindEachPortAndNameEveryPath) {
  const Experiment slowed = experiment_of(with_slow_link("leaf1", "25Gbps"));
  EXPECT_THAT(with_weights(slowed, slowed.routes, {})[8]->weights[1].capacities_bps,
              testing::ElementsAre(25e9, 100e9, 100e9, 100e9));
  // A fat-tree of k = 4 has 2 paths within a pod, and 4 between pods.
  const Experiment tree = experiment_of("topology = { kind = 'fat-tree', radix = 4, tiers = 3 }");
  const Routes routes = with_weights(tree, tree.routes, {});
  const std::vector<RouteWeights>& weights = routes[tree.edges.switches[0]]->weights;
  EXPECT_EQ(std::pair(weights[1].paths, weights[7].paths), std::pair(std::uint16_t{2}, std::uint16_t{4}));
}

TEST(Weighted, IsEcmpOnEqualLinksAndOtherwiseFollowsTheCapacity) {
  EXPECT_EQ(time_us(run(kAcross, {"switch.balance=weighted", "nic.qps=2"})),
            time_us(run(kAcross, {"nic.qps=2"})));
  // 512 queue pairs, of which 25 / 325 should take the slow link, with a deviation of 0.012.
  EXPECT_NEAR(
      share_by_spine0(run(with_slow_link("leaf1", "25Gbps"), {"switch.balance=weighted", "nic.qps=128"})),
      25.0 / 325, 0.03);
}

TEST(Drill, GivesASlowUplinkNoMoreThanItCarries) {
  const RunResult result =
      run(with_slow_link("leaf0", "25Gbps"),
          {"switch.balance=drill", "nic.transport=rc-ooo", "job.f.from=0-2", "job.f.to=4-6"});
  // An even spread would give it a quarter.
  EXPECT_LT(share_by_spine0(result), 25.0 / 300 + 0.01);
  EXPECT_GT(result.jobs[0].share_of_ideal, 0.9);
}

TEST(Conga, AvoidsALinkThatOnlyTheFarLeafCanTellOf) {
  const auto share_with = [](const std::string& balancer, const std::string& hosts_back) {
    return share_by_spine0(
        run(with_slow_link("leaf1", "10Gbps"),
            {"switch.balance=" + balancer, "switch.flowlet_gap=1ns", "nic.transport=rc-ooo",
             "job.f.from=[0, 1, " + hosts_back + "]", "job.f.to=[4, 5, 2]", "nic.cc=none"}));
  };
  // Feedback rides on data. Without any the other way, it knows no more than a random choice.
  EXPECT_NEAR(share_with("conga", "3"), 0.25, 0.02);
  EXPECT_NEAR(share_with("flowlet", "6"), 0.25, 0.02);
  EXPECT_LT(share_with("conga", "6"), 0.125);
}

TEST(ConWeave, MovesFlowsAndDeliversThemInOrder) {
  for (int seed = 1; seed <= 4; ++seed) {
    std::set<PortId> uplinks;
    std::int64_t notices = 0;
    const RunResult result =
        run(kAcross,
            {"switch.balance=conweave", fmt::format("seed={}", seed), "job.f.verify=true", "nic.qps=2",
             "job.f.size=4MB"},
            {.tap = [&](LinkEnd from, Time, const Frame& frame) {
              notices += NoticeFrame::in(frame) != nullptr ? 1 : 0;
              if (from.node == 8 && from.port >= 4 && host_with_mac(ethernet_of(frame.data()).source) == 0)
                uplinks.insert(from.port);
              EXPECT_FALSE(NoticeFrame::in(frame) != nullptr && from.node < 10 && from.port < 4)
                  << "it went to a host";
              return true;
            }});
    EXPECT_GT(notices, 0);
    EXPECT_GT(uplinks.size(), 2);
    EXPECT_EQ(std::tuple(result.totals.nics.naks, result.totals.drops, result.jobs[0].wrong),
              std::tuple(0, 0, 0));
  }
}

TEST(Abm, APrioritysQueuesTogetherKeepToOneThreshold) {
  // Two streams into each of n ports. With alpha 0.5 they share a third of the pool, where dynamic thresholds
  // would give them n / (2 + n) of it.
  for (const auto& [policy, queues, share] :
       {std::tuple("abm", 1, 1.0 / 3), std::tuple("abm", 4, 1.0 / 3), std::tuple("dynamic", 4, 4.0 / 6)}) {
    std::string text = fmt::format(
        "topology.hosts = 12\nswitch = {{ flow_control = 'none', buffer = '3MB', lossy_alpha = 0.5, "
        "buffer_policy = '{}' }}\n",
        policy);
    for (int queue = 0; queue < queues; ++queue)
      text += fmt::format("[[job]]\npattern = 'stream'\nfrom = [{}, {}]\nto = {}\n", 3 * queue + 1,
                          3 * queue + 2, 3 * queue);
    const Experiment experiment = experiment_of(text);
    const RunRecord record = record_of(experiment);
    EXPECT_NEAR(static_cast<double>(record.queue({12, 0}).peak()), 3e6 * share / queues, 10e3)
        << policy << queues;
  }
}

}  // namespace
}  // namespace sluice::test

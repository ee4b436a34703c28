// Ideal time is a lower bound, and a close one. A failure prints its scenario.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "engine/live/live_lcore.hpp"
#include "engine/packet/progress_reader.hpp"
#include "tests/support/random_scenario.hpp"
#include "tests/support/runs.hpp"
#include "tests/support/scenario_writer.hpp"

namespace sluice::test::ideal {
namespace {

/// One job on a fabric that mostly lets it run freely, since only then could it beat its ideal.
class RandomJob : ScenarioWriter {
 public:
  explicit RandomJob(std::uint64_t seed, std::string_view operation = "write") : ScenarioWriter(seed) {
    operation_ = operation;
    std::filesystem::create_directory(folder_);
    line("run.limit = \"30ms\"");
    topology();
    switches();
    events();
    nics();
    job();
  }
  RandomJob(const RandomJob&) = delete;
  RandomJob& operator=(const RandomJob&) = delete;
  ~RandomJob() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] const std::string& toml() const { return text_; }

 private:
  std::pair<std::uint32_t, std::uint32_t> two_of(std::uint32_t count) {
    const std::uint32_t one = draws_.below(count);
    return {one, (one + between(1, count - 1)) % count};
  }
  /// Often at the edge of a packet or a stripe.
  std::uint32_t any_size() {
    if (draws_.chance(0.3)) return between(0, 1U << between(1, 18));
    const std::uint32_t unit = 128U << between(0, 6);
    const std::uint32_t whole = unit * between(1, 20);
    return whole + 4 * between(0, 2) - 4;
  }

  void size(std::string_view key) { line(fmt::format("{} = \"{}B\"", key, any_size())); }
  void rate(std::string_view key) {
    pick(key, {"10Gbps", "25Gbps", "37.3Gbps", "100Gbps", "100Gbps", "400Gbps"});
  }
  void delay(std::string_view key) { pick(key, {"10ns", "333ns", "1us", "1us", "7us"}); }
  void span(std::string_view key) { pick(key, {"0us", "1us", "7us", "40us"}); }

  void topology() {
    line("[topology]");
    const std::string_view kind =
        pick("kind", {"star", "dumbbell", "leaf-spine", "fat-tree", "rail", "custom", "custom", "custom"});
    rate("host_rate");
    if (kind != "star" && draws_.chance(0.5)) rate("fabric_rate");
    delay("delay");
    pick("reroute_delay", {"0us", "2us"});
    if (draws_.chance(0.35)) planes_ = number("planes", 2, draws_.chance(0.3) ? 16 : 4);
    if (kind == "leaf-spine") {
      hosts_ = number("leaves", 2, 4);
      hosts_ *= number("hosts_per_leaf", 1, 3);
      number("spines", 2, 4);
      cables_ = {{"leaf0", "spine1"}, {"leaf1", "spine1"}};
    } else if (kind == "fat-tree") {
      hosts_ = number("tiers", 2, 3) == 2 ? 8 : 16;
      cables_ = {{"leaf0", "spine1"}};
    } else if (kind == "rail") {
      hosts_ = number("servers", 2, 3);
      hosts_ *= servers(between(2, 4));
    } else {
      hosts_ = number("hosts", 2, 9);
    }
    if (kind != "rail" && hosts_ % 2 == 0 && draws_.chance(0.2)) servers(hosts_ % 4 == 0 ? 4 : 2);
    if (kind == "dumbbell") number("parallel", 1, 4);
    first_switch_ = kind == "custom" ? "s0" : kind == "star" || kind == "dumbbell" ? "switch0" : "leaf0";
    if (kind == "custom") {
      random_graph();
    } else {
      cables_.emplace_back("host0", first_switch_);
    }
  }

  std::uint32_t servers(std::uint32_t gpus) {
    pick("server_rate", {"50Gbps", "3600Gbps"});
    delay("server_delay");
    return number("gpus_per_server", gpus, gpus);
  }

  /// A ring of switches with some chords, so that a failure opens a detour.
  void random_graph() {
    constexpr std::uint32_t kSwitches = 5;
    line(R"(switches = ["s0", "s1", "s2", "s3", "s4"])");
    const bool are_alike = draws_.chance(0.25);
    const auto link = [&](const std::string& one, std::uint32_t other) {
      cables_.emplace_back(one, fmt::format("s{}", other));
      line(fmt::format("[[topology.link]]\nbetween = [\"{}\", \"s{}\"]", one, other));
      if (are_alike) return;
      rate("rate");
      delay("delay");
    };
    for (std::uint32_t index = 0; index < kSwitches; ++index) {
      link(fmt::format("s{}", index), (index + 1) % kSwitches);
      if (draws_.chance(0.3)) link(fmt::format("s{}", index), (index + 2) % kSwitches);
    }
    link("host0", 0);
    for (std::uint32_t host = 1; host < hosts_; ++host)
      link(fmt::format("host{}", host), draws_.below(kSwitches));
    if (!draws_.chance(0.2)) return;
    const std::string plane = any_plane();
    line(fmt::format("[[route]]\nswitch = \"{0}s2\"\nto = \"host0\"\nvia = \"{0}s3\"", plane));
  }

  std::string any_plane() { return planes_ > 1 ? fmt::format("plane{}-", draws_.below(planes_)) : ""; }

  void any_link() {
    const auto [one, other] = cables_[draws_.below(static_cast<std::uint32_t>(cables_.size()))];
    const std::string plane = any_plane();
    line(fmt::format(R"(link = ["{}{}", "{}{}"])", one.starts_with("host") ? "" : plane, one, plane, other));
  }

  void switches() {
    line("[switch]\nbuffer = \"64MB\"");
    balance_ = pick("balance", {"ecmp", "ecmp", "ecmp", "spray", "spray-random", "flowlet", "adaptive"});
    if (balance_ == "flowlet") pick("flowlet_gap", {"100ns", "100us"});
    pick("latency", {"0ns", "400ns"});
    if (draws_.chance(0.2))
      line(fmt::format("[node.{}{}.switch]\nlatency = \"50ns\"", any_plane(), first_switch_));
  }

  void events() {
    for (std::uint32_t count = draws_.chance(0.5) ? between(1, 3) : 0; count > 0; --count) {
      line("[[event]]");
      any_link();
      pick("at", {"0us", "0us", "1us", "5us", "30us", "200us"});
      if (draws_.chance(0.5)) {
        pick("rate", {"25Gbps", "400Gbps", "800Gbps"});
      } else {
        line("state = \"down\"");
        pick("duration", {"3us", "100us", "2ms"});
      }
    }
    if (!draws_.chance(0.05)) return;
    line("[[fault]]\naction = \"delay\"\npacket = 1");
    any_link();
    pick("delay", {"20ns", "300ns"});
  }

  void nics() {
    line("[nic]\ntimeout = \"1ms\"");
    const bool has_acks = operation_ != "read";
    const bool is_mrc =
        operation_ == "write" && pick("transport", {"rc", "rc-ooo", "rc-ooo", "mrc"}) == "mrc";
    if (is_mrc && planes_ < 3 && first_switch_ != "s0") pick("routing", {"hash", "srv6"});
    const bool keeps_path =
        pick("paths", {"single", "single", "spray", has_acks ? "reps" : "single"}) == "single" &&
        balance_ == "ecmp";
    const char* const by_delay = keeps_path && first_switch_ != "s0" ? "hpcc" : "swift";
    pick("cc", has_acks ? Options{"none", "none", "none", "none", "dcqcn", "nscc", by_delay}
                        : Options{"none", "none", "dcqcn"});
    const auto framing = [this] {
      pick("mtu", {"256", "1000", "4096", "4096", "9000"});
      if (draws_.chance(0.4)) number("qps", 2, draws_.chance(0.2) ? 16 : 5);
      if (draws_.chance(0.2)) number("vlan", 1, 4094);
    };
    framing();
    pick("ip", {"ipv4", "ipv6"});
    if (!draws_.chance(0.2)) return;
    line("[node.host1.nic]");
    framing();
  }

  void job() {
    line(fmt::format("[[job]]\noperation = \"{}\"", operation_));
    pick("start", {"0us", "0us", "3us"});
    if (draws_.chance(0.1)) line("clear_to_send = true");
    const std::string_view pattern = pick(
        "pattern", {"flows",     "flows",      "flows",        "flow-list",  "permutation",    "checkpoint",
                    "poisson",   "inference",  "training",     "training",   "trace",          "trace",
                    "trace",     "all-reduce", "all-reduce",   "all-reduce", "reduce-scatter", "all-gather",
                    "broadcast", "reduce",     "send-receive", "all-to-all"});
    if (pattern == "flow-list") return flow_list();
    if (pattern == "poisson" || pattern == "inference") return arrivals(pattern);
    if (pattern == "flows") {
      if (draws_.chance(0.7)) number("from", 1, hosts_ - 1);
      return size("size");
    }
    if (pattern == "training") {
      training();
    } else if (pattern == "trace") {
      const std::string_view format = pick("format", {"goal", "csv", "nccl", "chakra", "chakra"});
      trace(format);
      if (format == "csv") return;  // it has its own times
    } else if (pattern == "permutation" || pattern == "checkpoint") {
      size("size");
    } else {
      collective(pattern);
    }
    number("iterations", 1, draws_.chance(0.2) ? 12 : 3);
    if (draws_.chance(0.2)) number("warmup", 1, 2);
    pick("interval", {"0us", "0us", "0us", "9us", "150us"});
  }

  void flow_list() {
    line("flows = [");
    for (std::uint32_t flow = 0, count = between(1, 6); flow < count; ++flow) {
      const auto [from, to] = two_of(hosts_);
      const std::uint32_t bytes = any_size();
      const std::string_view start = one_of({"0us", "0us", "5us"});
      const std::string after = flow > 0 && draws_.chance(0.6) ? fmt::format(", {}", draws_.below(flow)) : "";
      line(fmt::format(R"([{}, {}, "{}B", "{}"{}],)", from, to, bytes, start, after));
    }
    line("]");
  }

  /// About 25 flows.
  void arrivals(std::string_view pattern) {
    if (pattern == "poisson") {
      const std::string sizes = save("sizes.txt", "0 0\n5000 70\n30000 100\n");
      return line(fmt::format("file = \"{}\"\nhosts = \"0-1\"\nload = 0.1\nduration = \"{}us\"", sizes,
                              400 / planes_));
    }
    size("request");
    size("response");
    span("service");
    line(fmt::format("interval = \"{}us\"\nduration = \"250us\"", 10 * (hosts_ - 1)));
  }

  void algorithm(std::uint32_t ranks) {
    if (pick("algorithm", {"ring", "tree", "halving-doubling", "hierarchical"}) == "hierarchical")
      line(fmt::format("group = {}", ranks % 3 == 0 ? 3 : 2 - ranks % 2));
  }
  void pieces() {
    pick("chunk", {"1KiB", "5KB", "512KiB", "512KiB"});
    number("pipeline", 1, 8);
  }
  void spread() {
    pick("placement", {"packed", "packed", "scatter", "random"});
    if (draws_.chance(0.3)) number("channels", 1, 3);
  }

  void collective(std::string_view pattern) {
    line(fmt::format("size = \"{}B\"", 4 * (any_size() / between(1, 4) + 1)));
    spread();
    if (pattern == "all-reduce") algorithm(hosts_);
    if (pattern == "broadcast" || pattern == "reduce") number("root", 0, hosts_ - 1);
    if (pattern == "all-to-all") {
      pick("skew", {"0", "1.5"});
      number("peers", 1, hosts_);
    } else if (pattern != "send-receive") {
      pieces();
    }
  }

  void training() {
    const std::uint32_t shards = number("tensor_parallel", 1, std::min(hosts_, 3U));
    const std::uint32_t stages = number("pipeline_parallel", 1, std::min(hosts_ / shards, 3U));
    line(fmt::format("hosts = \"0-{}\"", hosts_ / (shards * stages) * shards * stages - 1));
    size("size");
    pick("bucket", {"20KB", "1MB"});
    pick("overlap", {"true", "false"});
    for (const char* const key : {"forward", "backward", "optimizer"}) span(key);
    number("microbatches", 1, 3);
    if (shards > 1) number("layers", 1, 1);
    if (shards * stages > 1) line(fmt::format("activations = \"{}B\"", any_size() / 4));
    if (shards > 1 && stages > 1) pick("scatter_gather", {"true", "false"});
    if (draws_.chance(0.4)) number("stragglers", 0, 1);
    pick("jitter", {"0", "0", "0.3"});
    algorithm(1);
    pieces();
    spread();
  }

  std::string save(const std::string& name, const std::string& content) {
    std::ofstream(folder_ / name, std::ios::binary) << content;
    return folder_ / name;
  }

  void trace(std::string_view format) {
    if (format == "chakra") {
      line(fmt::format("file = \"{}\"", chakra()));
    } else {
      const std::string content = format == "goal" ? goal() : format == "csv" ? flow_table() : nccl_log();
      line(fmt::format("file = \"{}\"", save("trace", content)));
    }
    algorithm(1);
    pieces();
    spread();
  }

  /// Steps wait only for those that were written before them, so nothing can block.
  std::string goal() {
    std::vector<std::string> blocks(hosts_);
    std::vector<std::uint32_t> steps(hosts_);
    const auto add = [&](std::uint32_t rank, const std::string& step) {
      blocks[rank] += fmt::format("l{}: {}\n", steps[rank], step);
      if (steps[rank] > 0 && draws_.chance(0.7)) {
        const std::string_view how = one_of({"requires", "requires", "irequires"});
        blocks[rank] += fmt::format("l{} {} l{}\n", steps[rank], how, draws_.below(steps[rank]));
      }
      ++steps[rank];
    };
    for (std::uint32_t tag = between(1, 10); tag > 0; --tag) {
      const auto [from, to] = two_of(hosts_);
      const std::uint32_t bytes = any_size();
      if (draws_.chance(0.5)) add(from, fmt::format("calc {} cpu {}", between(0, 20'000), tag % 2));
      add(from, fmt::format("send {}b to {} tag {}", bytes, to, tag));
      add(to, fmt::format("recv {}b from {} tag {}", bytes, from, tag));
    }
    std::string text = fmt::format("num_ranks {}\n", hosts_);
    for (std::uint32_t rank = 0; rank < hosts_; ++rank)
      text += fmt::format("rank {} {{\n{}}}\n", rank, blocks[rank]);
    return text;
  }

  std::string flow_table() {
    std::string text = "from,to,size,start_us\n";
    for (std::uint32_t count = between(1, 8); count > 0; --count) {
      const auto [from, to] = two_of(hosts_);
      const std::uint32_t bytes = any_size();
      text += fmt::format("{},{},{},{}\n", from, to, bytes, between(0, 10));
    }
    return text;
  }

  std::string nccl_log() {
    std::string text;
    for (std::uint32_t count = between(1, 4); count > 0; --count) {
      const std::string_view name =
          one_of({"AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce"});
      const std::uint32_t elements = any_size() / 16 + 1;
      text += fmt::format(
          "n:7:7 [0] NCCL INFO {}: opCount {} sendbuff 0x1 recvbuff 0x2 count {} datatype 7 op 0 root {} "
          "comm 0xc [nranks={}] stream 0x3\n",
          name, count, elements, draws_.below(hosts_), hosts_);
    }
    return text;
  }

  /// Each rank computes for a time of its own before each collective, so they start at different times.
  std::string chakra() {
    std::vector<std::string> files(hosts_);
    const auto append = [](std::string& file, const std::string& message) {
      protozero::add_varint_to_buffer(&file, message.size());
      file += message;
    };
    for (std::string& file : files) append(file, std::string("\n\x05") + "0.0.4");
    for (std::uint64_t call = 1, calls = between(1, 4); call <= calls; ++call) {
      // All-reduce, reduce, all-gather, broadcast, all-to-all and reduce-scatter.
      const std::int64_t operation = std::array{0, 0, 1, 2, 5, 6, 7}[draws_.below(7)];
      const std::int64_t bytes = any_size() / 2;
      for (std::string& file : files) {
        std::string compute;
        protozero::pbf_writer before(compute);
        before.add_uint64(1, 2 * call);
        before.add_uint64(3, 4);
        if (call > 1) before.add_uint64(5, 2 * call - 1);
        before.add_uint64(7, draws_.chance(0.3) ? between(1, 60) : 0);
        append(file, compute);
        std::string collective;
        protozero::pbf_writer node(collective);
        node.add_uint64(1, 2 * call + 1);
        node.add_uint64(3, 7);
        node.add_uint64(5, 2 * call);
        for (const auto& [name, value] : {std::pair("comm_type", operation), std::pair("comm_size", bytes)}) {
          protozero::pbf_writer attribute(node, 10);
          attribute.add_string(1, name);
          attribute.add_int64(9, value);
        }
        append(file, collective);
      }
    }
    for (std::size_t rank = 1; rank < files.size(); ++rank) save(fmt::format("m.{}.et", rank), files[rank]);
    return save("m.0.et", files[0]);
  }

  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / fmt::format("sluice-ideal-{}", getpid());
  std::uint32_t hosts_ = 0;
  std::uint32_t planes_ = 1;
  std::string first_switch_;
  std::string_view balance_;
  std::vector<std::pair<std::string, std::string>> cables_;  // of one plane, that events may name
};

/// Says whether the job finished.
bool expect_no_faster_than_ideal(const RunResult& result) {
  const JobResult& job = result.jobs[0];
  EXPECT_GE(job.time.value_or(kNever).count(), job.ideal.count());
  const auto fastest = std::ranges::min_element(job.flows, {}, &FlowResult::slowdown);
  if (fastest != job.flows.end()) {
    EXPECT_GE((fastest->end - fastest->start).count(), fastest->ideal.count())
        << fastest->size << " B from host" << fastest->from << " to host" << fastest->to;
  }
  return job.time.has_value();
}

TEST(IdealTime, NoJobAndNoMessageBeatsIt) {
  const std::uint64_t seeds = 4 * property_seeds();
  std::uint64_t finished = 0;
  for (std::uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    const RandomJob scenario(seed);
    SCOPED_TRACE(scenario.toml());
    EXPECT_NO_THROW(finished += expect_no_faster_than_ideal(run(scenario.toml())) ? 1U : 0U);
  }
  EXPECT_GE(finished, seeds * 8 / 10);
}

TEST(IdealTime, NorDoesAReadOrASend) {
  const std::uint64_t seeds = 2 * property_seeds();
  std::uint64_t finished = 0;
  for (std::uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    const RandomJob scenario(seed, seed % 3 == 0 ? "send" : "read");
    SCOPED_TRACE(scenario.toml());
    EXPECT_NO_THROW(finished += expect_no_faster_than_ideal(run(scenario.toml())) ? 1U : 0U);
  }
  EXPECT_GE(finished, seeds * 7 / 10);
}

/// Hosts and switches on an lcore each, under a made-up clock that now and then jumps.
RunResult run_on_two_lcores(const Experiment& experiment) {
  constexpr double kDilation = 100;
  Fabric fabric(experiment);
  LiveLcore hosts(fabric, experiment.topology.host_nodes(), kDilation);
  LiveLcore switches(fabric, experiment.topology.switch_nodes(), kDilation);
  LiveLcore::connect(std::array{&hosts, &switches}, {}, 1024);
  RunMonitor monitor(experiment, fabric.part());
  ProgressReader reader(fabric, hosts.nodes());
  RandomStream draws(experiment.seed);
  Time judgement = monitor.next_judgement({});
  for (Time now{};; now += draws.chance(0.002) ? Time{30us} : Time{250ns}) {
    hosts.step(now, judgement);
    switches.step(now);
    if (hosts.time() < judgement) continue;
    if (const auto outcome = monitor.judge(hosts.time(), reader.read(hosts.time())))
      return analyse(experiment, fabric.take_record(*outcome));
    judgement = monitor.next_judgement(hosts.time());
  }
}

TEST(IdealTime, HoldsOnTheLiveClock) {
  std::uint64_t finished = 0;
  for (std::uint64_t seed = 1; seed <= property_seeds() && !HasFailure(); ++seed) {
    const RandomJob scenario(seed, std::array{"write", "read", "write", "send"}[seed % 4]);
    SCOPED_TRACE(scenario.toml());
    const Experiment experiment = experiment_of(scenario.toml(), {"run.limit=1ms", "live.catch_up=20us"});
    finished += expect_no_faster_than_ideal(run_on_two_lcores(experiment)) ? 1U : 0U;
  }
  EXPECT_GE(finished, property_seeds() / 3);
}

constexpr double kUsPerByteAt100G = 80e-6;

void expect_exactly_ideal(const RunResult& result) {
  EXPECT_EQ(result.jobs[0].ideal.count(), result.jobs[0].time.value().count());
  EXPECT_EQ(result.jobs[0].slowdown.value().max, 1);
}

TEST(IdealTime, OfAReadAndASendIsWhatTheirFramesTake) {
  // Ten packets cross two links of 1 us, and the switch stores the largest of them. Each has 82 B of
  // overhead.
  const auto one_way = [](int bytes, int largest) { return 2 + (bytes + largest) * kUsPerByteAt100G; };
  const auto frame = [&](int bytes) { return one_way(bytes, bytes); };
  const int packets = 10 * (4096 + 82);
  const auto run_as = [](const std::string& operation) {
    const RunResult result =
        run(kOneFlow, {"job.f.size=40KiB", "nic.cc=none", "job.f.operation=" + operation});
    expect_exactly_ideal(result);
    return time_us(result);
  };
  // The last has immediate data, and draws an ACK.
  EXPECT_NEAR(run_as("send"), one_way(packets + 4, 4182) + frame(86), 1e-6);
  // An offer of 24 B, a request with a RETH, an AETH in the first and the last, and the release.
  EXPECT_NEAR(run_as("read"), frame(82 + 24) + frame(82 + 16) + one_way(packets + 8, 4182) + frame(82 + 24),
              1e-6);
}

TEST(IdealTime, IterationsOverlapAlongAChain) {
  // A frame of 4,102 B and its ACK of 86 B each cross two links. The root starts again when it has the ACK.
  const double hop = 2 * (1 + 4102 * kUsPerByteAt100G);
  const double ack = 2 * (1 + 86 * kUsPerByteAt100G);
  const std::string broadcast = R"(
    topology.hosts = 16
    job.c = { pattern = "broadcast", size = "4KB", iterations = 20 })";
  const JobResult job = run(broadcast).jobs[0];
  EXPECT_NEAR(to_us(job.ideal), 19 * (hop + ack) + 15 * hop + ack, 1e-6);
  EXPECT_THAT(job.share_of_ideal.value(), testing::AllOf(testing::Gt(0.99), testing::Le(1)));
  EXPECT_NEAR(to_us(experiment_of(broadcast, {"job.c.iterations=1000000000"}).jobs[0].ideal),
              999'999'999 * (hop + ack) + 15 * hop + ack, 1e-3);
  EXPECT_NEAR(to_us(experiment_of(broadcast, {"job.c.interval=1ms"}).jobs[0].ideal), 19'000 + 15 * hop + ack,
              1e-6);
}

TEST(IdealTime, ALinkCarriesAllIterations) {
  // Three writers send 250 frames each to one host, over and over, and none waits for another.
  const Experiment experiment = experiment_of(R"(
    job.c = { pattern = "checkpoint", from = "1-3", size = "1024KB", iterations = 1000000, interval = "0us" }
    topology.hosts = 4)");
  EXPECT_NEAR(to_us(experiment.jobs[0].ideal), 3e6 * (250 * 4178 + 20) * kUsPerByteAt100G + 4, 1e-3);
}

TEST(IdealTime, RanksThatNeverSettleOnOnePaceKeepTheirOwn) {
  // Host 1 reaches its store over two links, and host 2 over four.
  const Experiment experiment = experiment_of(R"(
    topology = { kind = "leaf-spine", hosts_per_leaf = 2 }
    job.c = { pattern = "checkpoint", from = "1,2", size = 0, iterations = 100000000, interval = "0us" })");
  EXPECT_NEAR(to_us(experiment.jobs[0].ideal), 1e8 * (8 + 4 * (102 + 86) * kUsPerByteAt100G), 1e-3);
}

TEST(IdealTime, CountsTheFramesOfEachQueuePair) {
  const RunResult result = run(R"(
    topology = { kind = "fat-tree", host_rate = "25Gbps" }
    nic.qps = 8
    job.f = { pattern = "flows", from = "0", to = "15", size = "4KB" })");
  // Seven frames of 512 B and one of 416, each with 102 B more; the first again at five switches; an ACK.
  EXPECT_NEAR(time_us(result), (12 * 614 + 518 + 6 * 86) * 4 * kUsPerByteAt100G + 12, 1e-6);
  expect_exactly_ideal(result);
}

TEST(IdealTime, AQueuePairThatDoesNotSprayHasOnePlane) {
  const RunResult one =
      run(kOneFlow, {"topology.planes=4", "event.0.plane=1", "event.0.state=down", "event.0.at=1s"});
  EXPECT_NEAR(time_us(one), (10e6 + 2442 * 82) * kUsPerByteAt100G + 4, 0.5);
  expect_exactly_ideal(one);
  const RunResult four = run(kOneFlow, {"topology.planes=4", "nic.qps=4"});
  EXPECT_NEAR(time_us(four), (10e6 + 2442 * 82) / 4 * kUsPerByteAt100G + 4, 0.5);
  expect_exactly_ideal(four);
  // Four such flows can still fill the receiver's four links.
  const Experiment incast =
      experiment_of(kOneFlow, {"topology.planes=4", "topology.hosts=5", "job.f.size=2MB"});
  EXPECT_NEAR(to_us(incast.jobs[0].ideal), (2e6 + 489 * 82) * kUsPerByteAt100G + 4, 0.5);
}

TEST(IdealTime, SprayedFramesGoSideBySideButNoneIsSplit) {
  for (const int frames : {1, 3, 4, 5}) {
    const RunResult result = run(kOneFlow, {"topology.planes=4", "nic.transport=rc-ooo", "nic.paths=spray",
                                            "nic.cc=none", fmt::format("job.f.size={}B", 4096 * frames)});
    // The fifth frame has to wait for a port, and the last has an immediate.
    const int bytes = (frames > 4 ? 4194 : 0) + 2 * 4198 + 2 * 86;
    EXPECT_NEAR(to_us(result.jobs[0].ideal), bytes * kUsPerByteAt100G + 4, 1e-6) << frames;
    EXPECT_TRUE(expect_no_faster_than_ideal(result));
  }
}

constexpr const char* kTriangle = R"(
job.f = { pattern = "flows", size = 0 }
event = [{ link = ["a", "b"], state = "down" }]
[topology]
kind = "custom"
hosts = 2
switches = ["a", "b", "c"]
reroute_delay = "0us"
link = [{ between = ["host0", "a"] }, { between = ["host1", "b"] }, { between = ["a", "b"], delay = "50us" },
        { between = ["a", "c"] }, { between = ["c", "b"] }]
)";

TEST(IdealTime, KnowsADetourThatIsFaster) {
  const RunResult result = run(kTriangle);
  // An empty WRITE and its ACK over four short links, though the direct way stores them only three times.
  EXPECT_NEAR(time_us(result), 8 + 4 * (102 + 86) * kUsPerByteAt100G, 1e-6);
  EXPECT_NEAR(to_us(result.jobs[0].ideal), 8 + 3 * (102 + 86) * kUsPerByteAt100G, 1e-6);
}

TEST(IdealTime, IgnoresEventsThatComeTooLateToHelp) {
  EXPECT_NEAR(to_us(experiment_of(kTriangle, {"event.0.at=1ms"}).jobs[0].ideal),
              104 + 3 * (102 + 86) * kUsPerByteAt100G, 1e-6);
  const RunResult result = run(kOneFlow, {"event.0.plane=0", "event.0.rate=400G", "event.0.at=1ms"});
  EXPECT_EQ(result.jobs[0].ideal, result.jobs[0].time);
}

TEST(IdealTime, LargeCollectivesComeCloseToIt) {
  for (const char* const key :
       {"job.c.algorithm=ring", "job.c.algorithm=tree", "job.c.algorithm=halving-doubling",
        "job.c.algorithm=hierarchical", "job.c.pattern=all-gather", "job.c.pattern=broadcast",
        "job.c.pattern=reduce", "job.c.pattern=all-to-all"}) {
    const RunResult result = run("nic.cc = 'none'\njob.c = { size = '16MiB', iterations = 2 }", {key});
    EXPECT_THAT(result.jobs[0].share_of_ideal.value(), testing::AllOf(testing::Gt(0.95), testing::Le(1)))
        << key;
  }
}

}  // namespace
}  // namespace sluice::test::ideal

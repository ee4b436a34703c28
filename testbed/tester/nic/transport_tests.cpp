// How a NIC repairs loss and reordering.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/nic/nic_tester.hpp"

namespace sluice::tester {
namespace {

using Packet = NicTester::Packet;
using Action = NicTester::Action;
using Kind = NicTester::Kind;

Judgement test_connection(NicTester& tester) {
  const std::vector<Packet> packets = tester.settle(512);
  std::vector<Sequence> between_requests;
  std::optional<Sequence> last_request;
  Bytes bytes = 0;
  for (const Packet& packet : std::span(packets).subspan(1)) {
    bytes += wire_bytes(packet.size);
    if (!packet.wants_ack) continue;
    if (last_request) between_requests.push_back(packet.sequence - *last_request);
    last_request = packet.sequence;
  }
  const double bps =
      8 * static_cast<double>(bytes) / to_seconds(later(packets.back().at - packets.front().at, Time{1}));
  const Bytes mtu = std::ranges::max(packets, {}, &Packet::payload).payload;
  const std::optional<Sequence> ack_every =
      between_requests.empty() ? std::nullopt : std::optional(median(between_requests));
  return {
      Verdict::kMeasured,
      fmt::format("host{} sends to host{} at {} in priority {}, in packets of {} B, and asks for an ACK {}",
                  tester.interposer().sender().host, tester.interposer().receiver().host, rate_text(bps),
                  tester.interposer().priority(), mtu,
                  ack_every ? fmt::format("every {}", *ack_every) : "more seldom than every 256"),
      {{"rate_gbps", bps / 1e9}, {"mtu_bytes", mtu}, {"ack_every_packets", ack_every}}};
}

/// What followed one packet's loss or delay.
struct Repair {
  std::optional<Packet> victim;
  std::optional<Packet> next;  // which shows the receiver the gap
  std::vector<Packet> naks;
  std::optional<Packet> resend;
  std::set<Sequence> resent;
  Sequence highest_before_resend = 0;
  bool is_acknowledged = false;
  int new_since = 0;

  Action follow(const Packet& packet, Action fault) {
    if (!victim) {
      // The last of a message may have no other behind it.
      if (packet.kind != Kind::kData || packet.is_resent || (packet.wants_ack && ++passed_over_ < 4))
        return Action::kPass;
      victim = packet;
      return fault;
    }
    if (packet.kind == Kind::kNak) naks.push_back(packet);
    if (packet.kind == Kind::kAck && packet.sequence >= victim->sequence) is_acknowledged = true;
    if (packet.kind != Kind::kData) return Action::kPass;
    if (packet.is_resent) {
      resent.insert(packet.sequence);
      if (packet.sequence == victim->sequence && !resend) resend = packet;
      return Action::kPass;
    }
    if (!next) next = packet;
    if (!resend) highest_before_resend = packet.sequence;
    new_since += is_acknowledged ? 1 : 0;
    return Action::kPass;
  }

  [[nodiscard]] bool is_over() const { return new_since >= 16; }
  [[nodiscard]] bool has_timely_nak() const {
    return next && resend && !naks.empty() && naks.front().at <= resend->at;
  }
  [[nodiscard]] bool goes_back() const { return resent.contains(highest_before_resend); }

 private:
  int passed_over_ = 0;
};

std::vector<Repair> repairs_of(NicTester& tester, Action fault) {
  return tester.repeat([&] {
    Repair repair;
    if (tester.run([&](const Packet& packet) { return repair.follow(packet, fault); },
                   [&] { return repair.is_over(); }))
      return repair;
    if (!repair.victim || repair.is_acknowledged) tester.settle();
    throw Failed(fmt::format("the connection did not recover within {}",
                             approximate_time(tester.settings().longest_wait)));
  });
}

template <class Value>
auto median_of(const std::vector<Repair>& repairs, Value value) {
  std::vector<decltype(value(repairs.front()))> values(repairs.size());
  std::ranges::transform(repairs, values.begin(), value);
  return median(std::move(values));
}

Judgement test_loss(NicTester& tester) {
  std::vector<Repair> repairs = repairs_of(tester, Action::kDrop);
  if (std::ranges::any_of(repairs, [](const Repair& each) { return !each.resend; }))
    throw Failed("the receiver acknowledged a packet that it never got");
  std::erase_if(repairs, [](const Repair& each) { return !each.has_timely_nak(); });
  if (repairs.empty())
    throw Failed("the receiver sends no NAK for a lost packet, so every loss costs a timeout");
  const auto mostly = [&](auto holds) {
    return 2 * std::ranges::count_if(repairs, holds) >= std::ssize(repairs);
  };
  if (mostly([](const Repair& each) { return each.naks.front().sequence != each.victim->sequence; }))
    throw Failed("the receiver's NAK does not name the packet that is missing");

  const Bytes size = repairs.front().victim.value().size;
  const Time to_nak =
      later(median_of(repairs, [](const Repair& each) { return each.naks.front().at - each.next->at; }) -
                tester.cable_time(tester.interposer().receiver(), size),
            {});
  const Time to_resend =
      later(median_of(repairs, [](const Repair& each) { return each.resend->at - each.naks.front().at; }) -
                tester.cable_time(tester.interposer().sender(), size),
            {});
  const bool goes_back = mostly(&Repair::goes_back);
  const std::size_t resent = median_of(repairs, [](const Repair& each) { return each.resent.size(); });
  return {Verdict::kPass,
          fmt::format("{}: the NAK takes {}, the resend {} more, and {} sent again",
                      goes_back ? "go-back-N" : "selective repeat", approximate_time(to_nak),
                      approximate_time(to_resend),
                      resent == 1 ? "one packet is" : fmt::format("{} packets are", resent)),
          {{"nak_us", tester.receivers_time(to_nak)},
           {"resend_us", to_us(to_resend)},
           {"resent_packets", resent},
           {"go_back_n_flag", goes_back}}};
}

Judgement test_reordering(NicTester& tester) {
  const std::size_t resent =
      median_of(repairs_of(tester, Action::kSwap), [](const Repair& each) { return each.resent.size(); });
  return {Verdict::kMeasured,
          resent == 0
              ? "two packets that change places cost nothing"
              : fmt::format("two packets that change places count as a loss, and {} are sent again", resent),
          {{"resent_packets", resent}}};
}

/// With all data dropped, nothing but its timer can make the sender try again.
Judgement test_timeout(NicTester& tester) {
  const Time timeout = median(tester.repeat([&] {
    Time timer_starts{};
    bool has_asked = false;
    std::optional<Packet> resend;
    const auto script = [&](const Packet& packet) {
      if (resend) return Action::kPass;
      if (packet.is_resent) {
        resend = packet;
        return Action::kPass;
      }
      // It runs from the last ACK, or from when one was next asked for.
      if (packet.kind == Kind::kAck || timer_starts == Time{} ||
          (packet.wants_ack && !std::exchange(has_asked, true)))
        timer_starts = packet.at;
      return packet.kind == Kind::kData ? Action::kDrop : Action::kPass;
    };
    if (!tester.run(script, [&] { return resend.has_value(); })) {
      if (timer_starts == Time{}) tester.settle();
      throw Failed(fmt::format("the sender did not try again within {}; test.longest_wait may be too short",
                               approximate_time(tester.settings().longest_wait)));
    }
    return resend.value().at - timer_starts;
  }));
  return {Verdict::kPass,
          fmt::format("with no answer, the sender tries again after {}", approximate_time(timeout)),
          {{"timeout_us", to_us(timeout)}}};
}

}  // namespace

std::vector<Test> transport_tests(const NicSource& source) {
  const auto test = [&](const char* name, Judgement (*run)(NicTester&)) {
    return Test{"nic", name, [=] { return run(source()); }};
  };
  return {test("connection", test_connection), test("loss", test_loss), test("reordering", test_reordering),
          test("timeout", test_timeout)};
}

}  // namespace sluice::tester

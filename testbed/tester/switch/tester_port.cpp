#include "testbed/tester/switch/tester_port.hpp"

#include "wire/format/neighbours.hpp"

namespace sluice::tester {
namespace {

/// For its answers to ARP, which a test's pauses should not hold up.
constexpr Priority kControl = kPriorities - 1;

}  // namespace

TesterPort::TesterPort(const Cable& cable, FlowTable& flows, FramePools& pools)
    : port_(cable.port, {}, FramePools::kSmallCapacity),
      cable_(cable),
      flows_(flows),
      pools_(pools),
      events_(cable.events),
      storm_(cable) {
  port_.time_pauses_by(cable.own_rate, {});
}

void TesterPort::reset(Time now) {
  sending_.clear();
  storm_.stop();
  pauses_ = {};
  for (Priority priority = 0; priority < kPriorities; ++priority) port_.ignore_pauses(priority, false, now);
}

Time TesterPort::time_held(Priority priority, Time now) const {
  return cable_.pushes_back ? port_.time_held_back(priority, now) : port_.pauses().time_paused(now, priority);
}

Time TesterPort::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  for (const TimedFrame& arrival : burst) {
    const Time now = later(arrival.at(), window.from);
    if (now > window.from) run({window.from, now}, departures);
    receive(arrival.claim(), now);
    window.from = now;
  }
  return run(window, departures);
}

std::pair<Flow*, Time> TesterPort::next_flow() const {
  Flow* first = nullptr;
  std::pair<Time, Time> best{kNever, kNever};
  for (Flow* const flow : sending_) {
    const std::pair own{later(flow->source.due(), port_.open_at(flow->priority)), flow->source.due()};
    if (own < best && own.first < kNever) std::tie(first, best) = std::pair(flow, own);
  }
  return {first, best.first};
}

Time TesterPort::next_control() const {
  return later(port_.backlogged() != 0 ? Time{} : storm_.due(), port_.free_at());
}

/// Returns the time of its next work.
Time TesterPort::run(Window window, Departures& departures) {
  // A device that is slower than the line must not keep the tester from its other ports for long.
  constexpr int kMostAtOnce = 256;
  for (int turn = 0;; ++turn) {
    const auto [flow, flow_due] = next_flow();
    const Time now = later(std::min({flow_due, next_control(), events_.next_due()}), window.from);
    if (now >= window.until || (cable_.is_real && turn == kMostAtOnce)) return now;
    // A real cable gets the window's frames at its end.
    const Time wall = cable_.is_real ? window.until : now;
    if (events_.next_due() <= now) {
      port_.change_link(events_.take().change, now);
    } else if (next_control() <= now) {
      Frame frame = port_.backlogged() != 0 ? port_.dequeue(kControl).frame : storm_.take(pools_, wall);
      const Bytes size = frame.size();
      port_.transmit(std::move(frame), size, kControl, now, departures);
    } else {
      send_frame(*flow, now, wall, departures);
    }
    window.from = now;
  }
}

void TesterPort::send_frame(Flow& flow, Time now, Time wall, Departures& departures) {
  if (flow.sent() % flow.log_every == 0) flow.departures.push_back(wall);
  Frame frame = flow.source.make_frame(pools_);
  flow.source.count_departure(frame, now, port_.rate());
  const Bytes size = frame.size();
  port_.transmit(std::move(frame), size, flow.priority, now, departures);
  if (flow.is_sent()) std::erase(sending_, &flow);
}

void TesterPort::receive(const Frame& frame, Time now) {
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl) return obey(frame, now);
  if (const std::optional<StreamPacket> packet = StreamPacket::parse(frame, layout)) {
    Flow* const flow = flows_.find(packet->stream());
    // A switch floods what it has not learned.
    if (flow != nullptr && ethernet_of(frame.data()).destination == cable_.address.mac)
      count(*flow, *packet, cable_.time_of(frame, now));
    return;
  }
  if (layout.network == Network::kRunt || port_.backlogged() != 0) return;
  const std::vector<std::uint8_t> answer = answer_neighbour(frame.stored(), layout, cable_.address);
  if (!answer.empty()) port_.enqueue(pools_.copy_of(answer), kControl);
}

void TesterPort::obey(const Frame& frame, Time now) {
  const std::optional<Pfc> pfc = parse_pfc(frame.stored());
  if (!pfc) return;
  port_.obey(frame, now);
  PriorityMask paused = 0;
  for_each_priority(pfc->enabled,
                    [&](Priority each) { paused |= pfc->quanta[each] != 0 ? mask_of(each) : 0; });
  pauses_.frames += paused != 0 ? 1 : 0;
  pauses_.ever |= paused;
  pauses_.standing = (pauses_.standing & ~pfc->enabled) | paused;
  pauses_.was_global |= paused != 0 && is_global_pause(frame.stored());
}

void TesterPort::count(Flow& flow, const StreamPacket& packet, StreamTime time) {
  const Sequence expected = flow.sink.arrivals().next;
  const std::optional<Sequence> sequence = flow.sink.add(packet, time);
  if (!sequence) return;
  ++frames_received_;
  if (*sequence > expected && !flow.first_gap) flow.first_gap = expected;
  const Time sent_at = packet.has_stamp() ? packet.sent_at() : time.at;
  if ((flow.received() - 1) % flow.log_every == 0)
    flow.arrivals.push_back({*sequence, time.at, time.at - sent_at, packet.is_marked()});
  if (storm_.has_held({sent_at, time.at})) ++flow.through_pause;
}

}  // namespace sluice::tester

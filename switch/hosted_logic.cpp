#include "switch/hosted_logic.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "switch/policy/flow_hash.hpp"
#include "switch/switch.hpp"
#include "wire/roce_builder.hpp"

namespace sluice {
namespace {

/// From a data packet's destination to its source.
RoceRoute way_back(const Packet& packet, std::uint32_t tag_owner) {
  const std::uint8_t* const data = packet.frame.data();
  const Layout layout = packet.layout;
  RoceRoute route{
      .source = {.mac = ethernet_of(data).destination},
      .destination = {.mac = ethernet_of(data).source},
      .encapsulation = {.ipv6 = layout.network == Network::kIpv6, .telemetry = {.is_tagged = true}},
      .dscp = NoticeFrame::kDscp,
      .pcp = NoticeFrame::kDscp / 8,
      .source_port = header_at<UdpHeader>(data, layout.ports).source_port,
      .destination_qp = tag_owner & kLow24Bits,
      .partition = low16(packet.bth().partition | kFullMember),
      .tag_owner = tag_owner};
  if (layout.is_tagged) route.encapsulation.vlan = header_at<VlanTag>(data, kEthernetSize).control & 0xFFF;
  if (route.encapsulation.ipv6) {
    route.source.ipv6 = header_at<Ipv6Header>(data, layout.ip).destination;
    route.destination.ipv6 = header_at<Ipv6Header>(data, layout.ip).source;
  } else {
    route.source.ipv4 = header_at<Ipv4Header>(data, layout.ip).destination;
    route.destination.ipv4 = header_at<Ipv4Header>(data, layout.ip).source;
  }
  return route;
}

}  // namespace

template <class Call>
auto HostedLogic::call(Time now, Call call_logic) try {
  now_ = now;
  if (logic_) log_.sample(now, *logic_);
  return call_logic();
} catch (const AlgorithmFault&) {
  throw;
} catch (const std::exception& error) {
  refuse(fmt::format("threw an exception: {}", error.what()));
} catch (...) {
  refuse("threw an exception");
}

void HostedLogic::refuse(const std::string& fault) const {
  throw AlgorithmFault(fmt::format("the switch algorithm \"{}\" {} (in {}, at {})", chosen_.name, fault,
                                   owner_.name_, approximate_time(now_)));
}

HostedLogic::HostedLogic(Switch& owner, ChosenAlgorithm chosen, RandomStream draws,
                         VariableLog::Sampling sampling)
    : owner_(owner),
      chosen_(std::move(chosen)),
      draws_(draws),
      log_(VariableLog::of(chosen_.name, *chosen_.algorithm, sampling)),
      notice_budgets_(owner.ports_.size()) {
  logic_ = call({}, [this] { return chosen_.algorithm->start_switch(*this); });
  if (!logic_) refuse("gave no logic for a switch");
}

// From the pipeline, which would otherwise inline these into its own fast path.

HostId HostedLogic::destination_of(const Frame& frame, Time now) const {
  const MacAddress& address = ethernet_of(frame.data()).destination;
  const HostId host = host_with_mac(address);
  return owner_.on_real_ports_ && !owner_.table_.is_host(host) ? owner_.addresses_->find(address, now) : host;
}

telemetry::SendersTag* HostedLogic::senders_tag(const Frame& frame, Layout layout) const {
  telemetry::SendersTag* const tag = telemetry::tag_in(frame.data(), layout);
  if (tag == nullptr || is_control(bth_of(frame.data(), layout).opcode)) return nullptr;
  return !chosen_.controller || tag->owner >> 24U == *chosen_.controller ? tag : nullptr;
}

SwitchPacket HostedLogic::describe(const Metadata& meta, const Frame& frame) const {
  const ForwardingTable& table = owner_.table_;
  const auto edge_of = [&](HostId host) {
    return table.is_host(host) ? table.attachment_of(host).edge : kNotAnEdge;
  };
  const EthernetHeader& ethernet = ethernet_of(frame.data());
  const HostId destination = destination_of(frame, meta.now);
  SwitchPacket packet{
      .now = meta.now,
      .size = frame.size(),
      .priority = meta.priority,
      .ingress = meta.ingress,
      .egress = meta.egress,
      .source_edge = edge_of(owner_.on_real_ports_ ? frame.tag().origin : host_with_mac(ethernet.source)),
      .destination_edge = edge_of(destination),
      .destination = destination,
      .flow = flow_hash(frame.data(), meta.layout, 0),
      .hash = flow_hash(frame.data(), meta.layout, owner_.policies_.hash_salt)};
  if (meta.layout.bth == 0) return packet;
  const Bth& bth = bth_of(frame.data(), meta.layout);
  packet.queue_pair =
      flow_hash(frame.data(), {meta.layout.network, meta.layout.ip}, mix_bits(bth.destination_qp()));
  packet.psn = bth.psn_word & kLow24Bits;
  packet.is_data = !is_control(bth.opcode);
  packet.is_marked = (traffic_class(frame.data(), meta.layout) & kEcnMask) == kEcnCongested;
  if (chosen_.traits.tags) packet.tag = Tag(frame.algorithm_tag());
  if (const auto* const own = senders_tag(frame, meta.layout)) packet.senders_tag = own->content;
  return packet;
}

void HostedLogic::store_tags(const Frame& frame, Layout layout, const SwitchPacket& packet) const {
  if (chosen_.traits.tags) frame.set_algorithm_tag(packet.tag.as<Frame::AlgorithmTag>());
  if (auto* const own = senders_tag(frame, layout)) own->content = packet.senders_tag.value_or(own->content);
}

[[gnu::noinline]] bool HostedLogic::takes_arrival(const Metadata& meta, Frame& frame) {
  if (owner_.faces_host_[meta.ingress]) {
    if (chosen_.traits.tags) frame.set_algorithm_tag({});
    return false;
  }
  const NoticeFrame* const notice = NoticeFrame::in(frame);
  // A host may send a frame that looks like one, and that is flooded.
  if (notice == nullptr || (owner_.on_real_ports_ && frame.tag().origin != kNoticeOrigin)) return false;
  if (notice->to_edge == edge()) {
    call(meta.now, [&] { logic_->on_notice(notice->from_edge, Tag(notice->content)); });
    carry_out_requests();
    owner_.plan_events();
  } else if (Metadata onward = meta; (onward.egress = port_for(*notice)) != kNoPort) {
    owner_.admit(onward, std::move(frame));
  } else {
    owner_.count_drop({meta.ingress, meta.priority}, Direction::kIn, DropCause::kNoRoute);
  }
  return true;
}

std::unique_ptr<Balancer> HostedLogic::make_balancer() {
  class Adapter final : public Balancer {
   public:
    explicit Adapter(HostedLogic& hosted) : hosted_(hosted) {}
    PortId choose(const Packet& packet, const NextHops& hops, const SwitchView& /*view*/) override {
      return hosted_.choose(packet, *hosted_.owner_.with_agent_, hops);
    }

   private:
    HostedLogic& hosted_;
  };
  return std::make_unique<Adapter>(*this);
}

PortId HostedLogic::choose(const Metadata& meta, const Frame& frame, const NextHops& hops) {
  SwitchPacket packet = describe(meta, frame);
  if (meta.layout.bth == 0 || packet.source_edge == kNotAnEdge) return packet.ecmp_port(hops.ports);
  packet.destination_edge = hops.edge;
  const PortId port = call(meta.now, [&] { return logic_->choose(packet, hops.ports); });
  if (std::ranges::count(hops.ports, port) == 0)
    refuse(fmt::format("chose port {}, which is not among the ports {} that it was offered", port,
                       fmt::join(hops.ports, ", ")));
  store_tags(frame, meta.layout, packet);
  return port;
}

[[gnu::noinline]] Bytes HostedLogic::pause_threshold(QueueId ingress, Bytes free, Bytes usual, Time now) {
  return call(now, [&] { return logic_->pause_threshold(ingress, free, usual); });
}

[[gnu::noinline]] Bytes HostedLogic::drop_threshold(const Metadata& meta, const Frame& frame, Bytes free,
                                                    Bytes usual) {
  return call(meta.now, [&] { return logic_->drop_threshold(describe(meta, frame), free, usual); });
}

[[gnu::noinline]] bool HostedLogic::marks(QueueId queue, Bytes queued, Time now) {
  return call(now, [&] { return logic_->marks(queue, queued); });
}

SwitchAgent::Verdict HostedLogic::on_packet(Packet& packet, SwitchServices& services) {
  // A balancer has no say in the way of a source-routed packet.
  if (!packet.is_roce() || (packet.layout.outer != 0 && chosen_.traits.balances)) return Verdict::kPass;
  const Frame& frame = *owner_.with_agent_;
  SwitchPacket described = describe(packet, frame);
  if (described.source_edge == kNotAnEdge || described.destination_edge == kNotAnEdge) return Verdict::kPass;
  may_notify_sender_ = described.senders_tag.has_value();
  const std::optional<std::uint64_t> key = call(packet.now, [&] { return logic_->on_packet(described); });
  may_notify_sender_ = false;
  if (described.egress != packet.egress)
    refuse("changed a packet's port in on_packet(); only choose() picks one");
  store_tags(frame, packet.layout, described);
  const std::optional<Tag> for_sender = std::exchange(for_sender_, std::nullopt);
  if (for_sender) launch_to_sender(packet, frame, *for_sender);
  const bool takes = key || !releases_.empty();
  if (key) {
    hold(*key, packet, services.take());
  } else if (takes) {
    owner_.admit(packet, services.take());
  }
  carry_out_requests();
  return takes ? Verdict::kTaken : Verdict::kPass;
}

Time HostedLogic::next_timer() const {
  if (!releases_.empty() || !notices_.empty()) return now_;
  return held_since_.empty() ? wake_at_
                             : earlier(wake_at_, held_since_.begin()->first + chosen_.traits.longest_hold);
}

void HostedLogic::on_timer(Time now, SwitchServices& /*services*/) {
  now_ = now;
  if (wake_at_ <= now) {
    wake_at_ = kNever;
    call(now, [this] { logic_->on_timer(); });
    if (wake_at_ <= now) refuse("did not move its timer on");
  }
  carry_out_requests();
  if (!held_since_.empty() && held_since_.begin()->first + chosen_.traits.longest_hold <= now)
    refuse(fmt::format("held a packet for longer than its longest_hold of {}",
                       format_time(chosen_.traits.longest_hold)));
}

// What it has asked for.

void HostedLogic::hold(std::uint64_t key, const Metadata& meta, Frame frame) {
  owner_.has_seen_telemetry_ |= meta.layout.telemetry != 0;
  if (!owner_.reserve_room(meta, frame)) return;
  std::vector<Held>& all = held_[key];
  if (all.empty()) held_since_.emplace(meta.now, key);
  all.push_back({meta, std::move(frame)});
}

/// The pipeline calls the algorithm again meanwhile, and it may ask for more.
void HostedLogic::carry_out_requests() {
  for (const std::uint64_t key : std::exchange(releases_, {})) {
    auto entry = held_.extract(key);
    if (entry.empty()) continue;
    held_since_.erase({entry.mapped().front().meta.now, key});
    for (Held& each : entry.mapped()) {
      each.meta.now = now_;
      owner_.enqueue(each.meta, std::move(each.frame));
    }
  }
  for (const NoticeFrame& notice : std::exchange(notices_, {})) launch(notice);
}

PortId HostedLogic::port_for(const NoticeFrame& notice) const {
  const std::span<const PortId> ports = owner_.table_.routes().ports_towards(notice.to_edge);
  if (ports.empty()) return kNoPort;
  const std::uint64_t ends = std::uint64_t{notice.from_edge} << 32U | notice.to_edge;
  return ports[reduce_to(mix_bits(ends ^ owner_.policies_.hash_salt),
                         static_cast<std::uint32_t>(ports.size()))];
}

void HostedLogic::launch(const NoticeFrame& notice) {
  const PortId port = port_for(notice);
  if (port == kNoPort) return;
  if (!notice_budgets_[port].admits(wire_bytes(sizeof notice), rate(port), now_))
    refuse(fmt::format("floods port {} with more notices than its link can carry", port));
  Frame frame = owner_.pools_.copy_of(std::bit_cast<std::array<std::uint8_t, sizeof notice>>(notice));
  frame.set_tag({kNoticeOrigin, false});
  const Layout layout = parse_layout(frame.stored());
  const Metadata meta{now_, layout, owner_.classifier_.classify(frame.data(), layout), port, port};
  owner_.admit(meta, std::move(frame));
}

/// As if the packet's receiver had sent it.
void HostedLogic::launch_to_sender(const Packet& packet, const Frame& data, const Tag& content) {
  const RoceBuilder builder(way_back(packet, senders_tag(data, packet.layout)->owner));
  const RoceExtras extras{.tag = content};
  const RoceHeaders headers{.opcode = Opcode::kNotice, .extras = &extras};
  Frame notice = data.is_whole() ? builder.whole(owner_.pools_, headers, [](auto /*no payload*/) {})
                                 : builder.header_only(owner_.pools_, headers);
  notice.set_algorithm_tag({});
  owner_.relay(std::move(notice), {destination_of(data, now_), false}, packet.egress, now_);
}

// SwitchAccess.

const EgressPort& HostedLogic::checked(QueueId queue) const {
  if (queue.port >= port_count())
    refuse(fmt::format("asked about port {}, and the switch has {} ports", queue.port, port_count()));
  if (queue.priority >= kPriorities) refuse(fmt::format("asked about priority {}", queue.priority));
  return owner_.ports_[queue.port];
}

void HostedLogic::check_edge(EdgeId other) const {
  if (other == kNotAnEdge) refuse("named kNotAnEdge, which stands for any switch without hosts");
  if (other >= edge_count()) refuse(fmt::format("named edge {}, and the fabric has {}", other, edge_count()));
}

Time HostedLogic::flowlet_gap() const { return owner_.settings_.flowlet_gap; }
EdgeId HostedLogic::edge() const { return owner_.table_.own_edge(); }
EdgeId HostedLogic::edge_count() const {
  return static_cast<EdgeId>(owner_.table_.routes().group_of_edge.size());
}

Route HostedLogic::route(EdgeId to) const {
  check_edge(to);
  const RouteTable& routes = owner_.table_.routes();
  if (!chosen_.traits.weighs_routes) return Route(routes.ports_towards(to));
  return Route(routes.ports_towards(to), routes.weights[to].capacities_bps, routes.weights[to].paths);
}

PortId HostedLogic::port_count() const { return static_cast<PortId>(owner_.ports_.size()); }
Rate HostedLogic::rate(PortId port) const { return checked({port, 0}).rate(); }
Time HostedLogic::base_rtt(PortId port) const { return owner_.scales_[checked({port, 0}).id()].base_rtt; }
Bytes HostedLogic::port_queued(PortId port) const {
  return owner_.queues_[checked({port, 0}).id()].gauge.depth();
}
Bytes HostedLogic::queued(QueueId queue) const { return checked(queue).queue(queue.priority).bytes(); }
Bytes HostedLogic::sent(QueueId queue) const { return checked(queue).counters().sent[queue.priority].bytes; }
bool HostedLogic::is_paused(QueueId queue) const {
  return checked(queue).pauses().is_paused(queue.priority, now_);
}

void HostedLogic::wake_at(Time time) {
  // On the live clock a packet can come ahead of an overdue timer, which may then stay as it is.
  if (time < earlier(now_, wake_at_)) refuse("set its timer in the past");
  wake_at_ = earlier(time, kNever);
  owner_.events_due_ = earlier(owner_.events_due_, wake_at_);
}

void HostedLogic::release(std::uint64_t key) {
  releases_.push_back(key);
  owner_.events_due_ = earlier(owner_.events_due_, now_);
}

void HostedLogic::notify_sender(const Tag& content) {
  if (!chosen_.traits.notifies_senders)
    refuse("notified a sender, and its traits do not have notifies_senders");
  if (!std::exchange(may_notify_sender_, false))
    refuse("notified a sender, which it may do only once in on_packet() of a packet with a senders_tag");
  for_sender_ = content;
}

void HostedLogic::send_notice(EdgeId to, const Tag& content) {
  if (!chosen_.traits.sends_notices) refuse("sent a notice, and its traits do not have sends_notices");
  check_edge(to);
  if (to == edge()) refuse("sent a notice to its own switch");
  if (std::ssize(notices_) * Bytes{sizeof(NoticeFrame)} > NoticeBudget::kMostBacklog * port_count())
    refuse("floods its links with more notices than they can carry");
  notices_.push_back(NoticeFrame::make(owner_.mac_, edge(), to, content.as<NoticeFrame::Content>()));
  owner_.events_due_ = earlier(owner_.events_due_, now_);
}

}  // namespace sluice

#include "traffic-gen/nic/receivers.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

IncomingFlow incoming_flow(const Connection& connection) {
  const NicSettings& own = connection.receiver->settings;
  std::optional<Time> wanted = connection.sender->algorithm->cnp_interval();
  // A real NIC runs its own DCQCN, whatever the scenario's controller is.
  constexpr Time kConnectXInterval = 4us;
  if (connection.region && !wanted) wanted = kConnectXInterval;
  return {connection.identity(),
          connection.base_rtt,
          connection.sender->settings.mtu,
          connection.overhead(),
          wanted && own.cnp_interval ? own.cnp_interval : wanted,
          own.cnp_delay};
}

}  // namespace

template <class Call>
void HostedReceiver::call(Time now, Call call_receiver) try {
  now_ = now;
  if (receiver_) log_.sample(now, *receiver_);
  call_receiver();
} catch (const AlgorithmFault&) {
  throw;
} catch (const std::exception& error) {
  refuse(fmt::format("threw an exception: {}", error.what()));
}

void HostedReceiver::refuse(const std::string& fault) const {
  throw AlgorithmFault(
      fmt::format("the receiver \"{}\" {} (at {})", chosen_.name, fault, approximate_time(now_)));
}

HostedReceiver::HostedReceiver(ChosenReceiver chosen, Receivers& all, const NicResources& nic, Time now)
    : chosen_(std::move(chosen)),
      all_(all),
      nic_(nic),
      draws_(nic.draws.fork("receiver").fork(chosen_.name)),
      log_(VariableLog::of(chosen_.name, *chosen_.algorithm, all.config().sampling)) {
  call(now, [this] { receiver_ = chosen_.algorithm->start_receiver(*this); });
  if (!receiver_) refuse("gave nothing for a NIC");
}

FlowId HostedReceiver::add_flow(const Connection& connection, Time now) {
  const auto id = static_cast<FlowId>(flows_.size());
  flows_.push_back({connection.local_qp});
  call(now, [&] { receiver_->on_flow(id, incoming_flow(connection)); });
  return id;
}

void HostedReceiver::on_packet(FlowId flow, const ReceivedPacket& packet, WayBack way, Time now) {
  flows_[flow].way = way;
  call(now, [&] { receiver_->on_packet(flow, packet); });
}

void HostedReceiver::on_notice(FlowId flow, const Tag& content, WayBack way, Time now) {
  flows_[flow].way = way;
  call(now, [&] { receiver_->on_notice(flow, content); });
}

void HostedReceiver::on_timer(Time now) {
  wake_at_ = kNever;
  call(now, [this] { receiver_->on_timer(); });
  if (wake_at_ <= now) refuse("did not move its timer on");
}

Rate HostedReceiver::line_rate() const { return nic_.rate_of_working_ports(); }

double HostedReceiver::oversubscription() const { return all_.config().oversubscription; }

void HostedReceiver::wake_at(Time time) {
  // On the live clock a packet can come ahead of an overdue timer, which may then stay as it is.
  if (time < earlier(now_, wake_at_)) refuse("set its timer in the past");
  wake_at_ = earlier(time, kNever);
  all_.wake_by(wake_at_);
}

HostedReceiver::Flow& HostedReceiver::about_to_send(FlowId id) {
  if (id >= flows_.size()) refuse(fmt::format("named flow {}, and it has {}", id, flows_.size()));
  Flow& flow = flows_[id];
  if (!nic_.admits_notice(now_)) refuse("floods its link with more frames than that can carry");
  // The NIC looks only at the port by which the last packet came.
  if (nic_.ports.size() > 1) all_.wake_by(now_);
  return flow;
}

void HostedReceiver::send_cnp(FlowId id) {
  Flow& flow = about_to_send(id);
  if (!flow.cnps) {
    const Connection connection = nic_.directory.connection_of(flow.local_qp).value();
    flow.cnps = std::make_unique<ControlSender>(connection.cnp_route(), connection.carries_data);
  }
  ++nic_.counters.cnps;
  flow.cnps->send(nic_, flow.way.plane, {.opcode = Opcode::kCnp});
}

void HostedReceiver::send_notice(FlowId id, const Tag& content) {
  Flow& flow = about_to_send(id);
  if (!flow.notices) {
    const Connection connection = nic_.directory.connection_of(flow.local_qp).value();
    if (connection.region) refuse("sent a notice to a real NIC");
    flow.notices = std::make_unique<ControlSender>(connection.notice_route(), connection.carries_data);
  }
  flow.notices->send_notice(nic_, flow.way.plane, flow.way.source_port, content);
}

HostedReceiver& Receivers::open(const ChosenReceiver& chosen, const NicResources& nic, Time now) {
  const auto known = std::ranges::find(hosted_, chosen.name, &HostedReceiver::name);
  return known != hosted_.end()
             ? **known
             : *hosted_.emplace_back(std::make_unique<HostedReceiver>(chosen, *this, nic, now));
}

void Receivers::on_timer(Time now) {
  Time next = kNever;
  for (const auto& each : hosted_) {
    if (each->next_timer() <= now) each->on_timer(now);
    next = earlier(next, each->next_timer());
  }
  timers_.set(kTimerSlot, next);
}

std::vector<VariableLog> Receivers::logs() const {
  std::vector<VariableLog> logs;
  for (const auto& each : hosted_) {
    if (!each->log().samples.empty()) logs.push_back(each->log());
  }
  return logs;
}

}  // namespace sluice

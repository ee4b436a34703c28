#include "traffic-gen/nic/requester.hpp"

#include "core/error.hpp"

namespace sluice {

Requester::Requester(const Connection& connection, const NicResources& nic)
    : acknowledged_(connection.sender->settings.first_psn),
      sent_(acknowledged_),
      posted_(acknowledged_),
      mtu_(connection.sender->settings.mtu),
      timeout_(connection.timeout),
      reorder_window_(connection.reorder_window),
      most_outstanding_(most_outstanding(connection.transport()->framing)),
      carries_data_(connection.carries_data),
      has_tags_(connection.sender->settings.telemetry.is_tagged),
      priority_(connection.lanes[connection.priority]),
      settings_(connection.sender->settings),
      nic_(nic),
      paths_(connection, nic, *this, pacer_),
      pacer_(*connection.sender, flow_context(connection)),
      builder_(connection.route()),
      recorder_(connection.local_qp, paths_.first_plane()),
      client_(*connection.client),
      stalls_(*connection.stalls),
      framing_(connection.transport()->framing_of(connection.operation)),
      is_read_(connection.operation == RdmaOperation::kRead),
      may_be_slowed_(connection.may_be_slowed),
      peer_(connection.peer),
      local_qp_(connection.local_qp),
      key_(connection.key()) {}

FlowContext Requester::flow_context(const Connection& connection) {
  return {.line_rate = paths_.line_rate(),
          .base_rtt = connection.base_rtt,
          .mtu = mtu_,
          .trims = connection.is_trimmed && connection.transport()->is_trimmable,
          .identity = connection.identity(),
          .own_base_rtt = connection.own_rtt,
          .timeout = timeout_,
          .overhead = connection.overhead(),
          .width = connection.width,
          .draws = nic_.draws.fork(connection.local_qp).fork(kMostPlanes),
          .access = this};
}

Backlog Requester::backlog() const {
  Bytes unsent = resends_.count() * mtu_;
  if (sent_ < posted_ && !works_.empty()) {
    const Work next = find_work(sent_);
    unsent += bytes_posted_ - next.bytes_before - (sent_ - next.first) * mtu_;
  }
  return {bytes_posted_, failed_ ? 0 : unsent, bytes_posted_ - bytes_acknowledged_};
}

/// Each takes another path, so that a dead one does not swallow them all.
void Requester::send_notice(Time now, const Tag& content) {
  if (bytes_posted_ == 0 && works_.empty())
    throw RunError("the controller \"" + settings_.cc_name() + "\" sent a notice before its first message");
  if (!nic_.admits_notice(now))
    pacer_.refuse_decision("floods its link with more notices than that can carry");
  if (!notices_) {
    const Connection connection = nic_.directory.connection_of(local_qp_).value();
    if (connection.region) pacer_.refuse_decision("sent a notice to a real NIC");
    notices_ = std::make_unique<Notices>(Notices{{connection.notice_route(), carries_data_}});
  }
  const std::uint16_t turn = notices_->sent++;
  auto plane = static_cast<Plane>(turn % nic_.ports.size());
  while ((paths_.planes() >> plane & 1U) == 0) plane = static_cast<Plane>((plane + 1U) % nic_.ports.size());
  notices_->sender.send_notice(nic_, plane, low16(kFirstDynamicPort | (local_qp_ + turn)), content);
}

[[gnu::noinline]] Tag Requester::tag_for(Opcode opcode, Bytes payload, bool is_resend, Time now) {
  SentPacket packet{payload, wire_bytes(settings_.encapsulation().frame_size(opcode, payload)), is_resend};
  pacer_.tell(&Controller::on_send, now, packet);
  return packet.tag;
}

void Requester::on_notice(const Tag& content, Time now) {
  if (failed_) return;
  pacer_.tell(&Controller::on_notice, now, content);
  review(now);
}

void Requester::prefetch() const {
  pacer_.prefetch();
  paths_.prefetch();
  if (!works_.empty()) prefetch_to_read(&works_.front());
  prefetch_lines(&stalls_);
}

void Requester::follow_settings(Time now) {
  pacer_.follow_settings(now);
  if (!failed_) review(now);
}

void Requester::post(const OutgoingMessage& message, Time now) {
  if (failed_) return;
  if (works_.empty()) recorder_.begin_work(now);
  const Bytes largest_write = kGiB / mtu_ * mtu_;
  Bytes offset = 0;
  do {
    const Bytes size = std::min(message.size - offset, largest_write);
    const Sequence packets = std::max<Sequence>((size + mtu_ - 1) / mtu_, 1);
    works_.push({.first = posted_,
                 .end = posted_ + packets,
                 .size = size,
                 .offset = offset,
                 .address = message.address.value_or(WriteAddress::of(message.id.tag, 0)) +
                            static_cast<std::uint64_t>(offset),
                 .bytes_before = bytes_posted_,
                 .cookie = message.cookie,
                 .tag = message.id.tag,
                 .writes_before = writes_posted_++,
                 .messages_before = messages_posted_,
                 .ends_message = offset + size == message.size});
    posted_ += packets;
    bytes_posted_ += size;
    offset += size;
  } while (offset < message.size);
  ++messages_posted_;
  pacer_.tell(&Controller::on_message, now, message.size);
  review(now);
}

void Requester::probe(Time now) { probe(paths_.first_plane(), now); }

[[gnu::noinline]] void Requester::probe(Plane plane, Time now) {
  const RoceExtras extras = paths_.extras_for(plane, paths_.choose(plane, now));
  nic_.ports[plane].enqueue(
      builder_.header_only(nic_.pools,
                           {.opcode = speaks_mrc() ? as_mrc(Opcode::kWriteOnly) : Opcode::kWriteOnly,
                            .ack_request = true,
                            .psn = Psn(acknowledged_ - 1),
                            .key = key_,
                            .extras = &extras}),
      priority_);
}

[[gnu::noinline]] Requester::Work Requester::find_work(Sequence sequence) const {
  std::size_t low = 0;
  for (std::size_t high = works_.size() - 1; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (works_[middle].end <= sequence) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return works_[low];
}

RoceHeaders Requester::headers_for(Sequence sequence, const Work& work) const {
  return headers_for(
      sequence, work,
      data_opcode(framing_, sequence == work.first, sequence + 1 == work.end, work.ends_message));
}

RoceHeaders Requester::headers_for(Sequence sequence, const Work& work, Opcode opcode) const {
  const Bytes offset = (sequence - work.first) * mtu_;
  const Bytes payload = std::min(work.size - offset, mtu_);
  return {.opcode = opcode,
          .psn = Psn(sequence),
          .msn = std::uint32_t{work.messages_before} << 16U | work.writes_before,
          .dma_length = static_cast<std::uint32_t>(framing_ == Framing::kPerPacket ? payload : work.size),
          .address = work.address + static_cast<std::uint64_t>(offset),
          .key = key_,
          .immediate = work.tag,
          .payload_size = payload};
}

Bytes Requester::next_frame_size() {
  const Sequence sequence = next_to_send();
  const RoceHeaders headers = headers_for(sequence, work_holding(sequence));
  return settings_.encapsulation().frame_size(headers.opcode, headers.payload_size);
}

[[gnu::noinline]] void Requester::read_payload(Sequence sequence, std::span<std::uint8_t> payload) {
  const Work& work = work_holding(sequence);
  client_.read_payload(work.cookie, work.offset + (sequence - work.first) * mtu_, payload);
}

Frame Requester::make_frame(Sequence sequence, const RoceHeaders& headers, Time now) {
  Frame frame = builder_.make(nic_.pools, headers, carries_data_,
                              [&](std::span<std::uint8_t> payload) { read_payload(sequence, payload); });
  pacer_.on_sent(now, wire_bytes(frame.size(), settings_.link_layer));
  return frame;
}

Bytes Requester::complete_before(Sequence end, Time now) {
  while (!works_.empty() && works_.front().end <= end) {
    const Work done = works_.pop();
    if (works_.empty()) recorder_.end_work(now);
    if (done.ends_message) client_.on_sent(done.cookie, now);
  }
  return works_.empty() ? bytes_posted_ : works_.front().bytes_before + (end - works_.front().first) * mtu_;
}

void Requester::on_control(const RocePacket& packet, Plane plane, Time now) {
  if (packet.opcode() == Opcode::kCnp) {
    ++nic_.counters.cnps_handled;
    pacer_.on_cnp(now);
  } else if (!failed_) {
    answered_ = true;
    on_answer(packet, plane, now);
    if (paths_.has_left_home()) [[unlikely]] {
      look_home(plane, now);
    }
  }
  if (!failed_) review(now);
}

bool Requester::follow_paths(Plane before, Time now) {
  if (paths_.line_rate() != pacer_.line_rate()) pacer_.set_line_rate(now, paths_.line_rate());
  if (paths_.sprays() || paths_.first_plane() == before) return false;
  recorder_.note_move(paths_.first_plane(), now);
  return true;
}

void Requester::follow_links(Time now) {
  if (failed_) return;
  const Plane before = paths_.first_plane();
  paths_.follow_links();
  if (follow_paths(before, now) && !nic_.ports[before].is_up()) on_plane_lost();
  review(now);
}

void Requester::retime(const Connection& connection, Time now) {
  if (transport_timer_ != kNever)
    transport_timer_ = later(transport_timer_ + connection.timeout - timeout_, now);
  timeout_ = connection.timeout;
  reorder_window_ = connection.reorder_window;
  if (!failed_) review(now);
}

Timers Requester::timers_at(Time now) const {
  const Timers slowed = may_be_slowed_ ? nic_.directory.slowed_timers(local_qp_, now) : Timers{};
  return {later(timeout_, slowed.timeout), later(reorder_window_, slowed.reorder_window)};
}

/// A timeout may have been one lost packet, or a failure that has since ended.
[[gnu::noinline]] void Requester::look_home(Plane answered_on, Time now) {
  if (answered_on == paths_.home()) {
    move_to(answered_on, now);
  } else if (now >= next_look_home_ && nic_.ports[paths_.home()].is_up()) {
    next_look_home_ = now + timeout_ / 16;
    probe(paths_.home(), now);
  }
}

void Requester::move_to(Plane plane, Time now) {
  if (paths_.sprays()) return;
  const Plane before = paths_.first_plane();
  paths_.move_to(plane);
  follow_paths(before, now);
}

bool Requester::has_timed_out(Wait& wait, Time now) {
  if (transport_timer_ < now && !std::exchange(wait.has_had_grace, true)) {
    transport_timer_ = now + grace();
    return false;
  }
  wait.length += wait.step > Time{} ? wait.step : timeout_;
  wait.step = later(patience() - wait.length, {});
  if (wait.step > Time{} || wait.length < timers_at(now).timeout) {
    transport_timer_ = now + (wait.step > Time{} ? wait.step : timeout_);
    return false;
  }
  count_timeout(wait.length, now);
  return true;
}

void Requester::count_timeout(Time length, Time now) {
  ++nic_.counters.timeouts;
  stalls_.count_timeout(length, recorder_.note_timeout(length, !is_ready_, now), now);
  const Plane before = paths_.first_plane();
  paths_.leave_plane();
  next_look_home_ = now;
  follow_paths(before, now);
}

void Requester::on_timer(Time now) {
  if (pacer_.decision().wake_at <= now) pacer_.on_timer(now);
  if (transport_timer_ <= now) on_transport_timer(now);
  if (!failed_) review(now);
}

std::optional<FlowSample> Requester::sample(Time now) const {
  if (!recorder_.has_work()) return std::nullopt;
  return FlowSample{now,           local_qp_,       bytes_acknowledged_, pacer_.total_sent(),
                    pacer_.rate(), pacer_.window(), pacer_.trace(now),   paths_.trace(now)};
}

[[gnu::noinline]] void Requester::change_waiting(PlaneMask planes, Time now) {
  nic_.waiting_flows += (planes != 0 ? 1 : 0) - (waiting_planes_ != 0 ? 1 : 0);
  stalls_.change_waiting(std::exchange(waiting_planes_, planes), planes, nic_.ports, priority_, now);
}

[[gnu::noinline]] void Requester::fail(Failure failure, Time now) {
  recorder_.end_work(now);
  failed_ = true;
  is_ready_ = false;
  transport_timer_ = kNever;
  works_.clear();
  client_.on_connection_failed(peer_, failure);
}

}  // namespace sluice

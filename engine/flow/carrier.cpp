#include "engine/flow/carrier.hpp"

namespace sluice::flow {
namespace {

constexpr std::uint64_t kOfDelegate = std::uint64_t{1} << 32U;
/// A message that is no longer has no time on the wire to speak of.
constexpr Bytes kFlag = 64;

}  // namespace

class Carrier::Member final : public Messenger {
 public:
  Member(Carrier& carrier, RankId id, std::unique_ptr<Schedule> schedule, Time start)
      : carrier_(carrier),
        id_(id),
        slot_(carrier.wake_ups_.add_slot()),
        runner_(carrier.experiment_.jobs[id.job].runner(id.rank, std::move(schedule), *this, start)) {
    runner_.report_to(carrier.tally_, slot_);
    carrier.wake_ups_.set(slot_, start);
  }

  void send(const OutgoingMessage& message, Time now) override { carrier_.send(id_, message, now); }
  void wake_at(Time time) override {
    if (carrier_.wake_ups_.deadline(slot_) != time) carrier_.wake_ups_.set(slot_, time);
  }
  void carry_out(const Step& step, std::uint64_t cookie, Time now) override {
    carrier_.delegate_.carry_out(id_, step, cookie, now);
  }
  RankRunner& runner() { return runner_; }

 private:
  Carrier& carrier_;
  RankId id_;
  std::uint32_t slot_;
  RankRunner runner_;
};

Carrier::Carrier(const Experiment& experiment, Network& network, Delegate& delegate, std::int64_t copies)
    : experiment_(experiment),
      servers_(experiment.servers),
      network_(network),
      delegate_(delegate),
      copies_(copies),
      by_rank_(experiment.jobs.size()),
      gpu_links_(servers_.gpus > 1 ? experiment.topology.host_count() : 0) {}

Carrier::~Carrier() = default;

void Carrier::add_rank(RankId id, std::unique_ptr<Schedule> schedule, Time start) {
  by_rank_[id.job].resize(experiment_.jobs[id.job].hosts.size());
  by_rank_[id.job][id.rank] =
      members_.emplace_back(std::make_unique<Member>(*this, id, std::move(schedule), start)).get();
}

RankRunner& Carrier::runner(RankId id) const { return by_rank_[id.job][id.rank]->runner(); }

void Carrier::post(Transfer& transfer, Work work, std::uint32_t token, Time now) {
  work.token = kOfDelegate | token;
  network_.post(transfer, work, now);
}

Time Carrier::time_inside(const OutgoingMessage& sent) const {
  return servers_.rate.time_for(
      static_cast<Bytes>(std::ceil(static_cast<double>(copies_ * sent.size) * sent.link_share)));
}

void Carrier::send(RankId from, const OutgoingMessage& sent, Time now) {
  const std::uint32_t token = messages_.take();
  Message& message = messages_[token] = {sent, from};
  const Job& job = experiment_.jobs[from.job];
  message.is_inside = servers_.joins(job.hosts[from.rank], job.hosts[sent.id.peer]);
  if (message.is_inside && sent.link_share == 0)
    return plan(now + servers_.delay, Event::Kind::kDelivered, token);
  if (!message.is_inside) {
    const auto [nics, channel] = job.nics_of({from.rank, sent.id.peer}, sent.id.channel);
    message.between_nics = {nics.from, nics.to, channel};
    if (nics.from == from.rank) return post_on_nic(token, now);
  }
  Time& can_send_at = gpu_links_[job.hosts[from.rank]].can_send_at;
  const Time start = later(can_send_at, now);
  const Time alone = time_inside(sent);
  can_send_at = start + delegate_.take_link(from.job, job.hosts[from.rank], start, alone);
  plan(can_send_at - alone + servers_.delay, Event::Kind::kReachesGpu, token);
}

void Carrier::post_on_nic(std::uint32_t token, Time now) {
  Message& message = messages_[token];
  Transfer& transfer = network_.transfer(message.from.job, message.between_nics);
  const Framer& framer = transfer.pace->framer;
  const Bytes size = message.sent.size;
  const Work work{static_cast<double>(framer.on_wire(size) * (size > kFlag ? copies_ : 1)),
                  static_cast<double>(framer.frames(size)), static_cast<double>(size), HUGE_VAL, token};
  const bool has_slipped = network_.slip_through(transfer, work, now);
  const Time alone = picoseconds(work.bytes / transfer.line);
  message.leaves_queues = now + network_.queue_wait(transfer) + alone;
  has_slipped ? on_last_bit(transfer, token, now + alone) : network_.post(transfer, work, now);
}

void Carrier::on_last_bit(const Transfer& transfer, std::uint32_t token, Time now) {
  const Message& message = messages_[token];
  const auto relay = [this](Rank nic, Rank gpu) { return nic != gpu ? servers_.delay : Time{}; };
  const Time arrival = later(now, message.leaves_queues) + transfer.latency(message.sent.size);
  const Time delivery = arrival + relay(message.between_nics.to, message.sent.id.peer);
  plan(delivery, Event::Kind::kDelivered, token);
  plan(later(arrival + picoseconds(transfer.ack_time) + relay(message.between_nics.from, message.from.rank),
             delivery),
       Event::Kind::kAcknowledged, token);
}

void Carrier::handle(const Event& event) {
  const Time now = event.at;
  if (event.kind == Event::Kind::kOfDelegate) return delegate_.on_timer(event.token, now);
  if (event.kind == Event::Kind::kReachesNic) return post_on_nic(event.token, now);
  const Message message = messages_[event.token];
  const OutgoingMessage& sent = message.sent;
  const Job& job = experiment_.jobs[message.from.job];
  if (event.kind == Event::Kind::kReachesGpu) {
    const HostId gpu = job.hosts[message.is_inside ? sent.id.peer : message.between_nics.from];
    Time& taken_at = gpu_links_[gpu].can_take_at;
    const Time start = later(taken_at, now);
    taken_at = start + delegate_.take_link(message.from.job, gpu, start, time_inside(sent));
    if (!message.is_inside) return plan(taken_at, Event::Kind::kReachesNic, event.token);
    plan(taken_at, Event::Kind::kDelivered, event.token);
    return plan(taken_at + servers_.delay, Event::Kind::kAcknowledged, event.token);
  }
  const bool is_delivery = event.kind == Event::Kind::kDelivered;
  if (!is_delivery || (message.is_inside && sent.link_share == 0)) messages_.give_back(event.token);

  if (!is_delivery) return runner(message.from).on_sent(sent.cookie, now);
  bytes_delivered_ += sent.size;
  const auto [from, to] = delegate_.deliver(message.from.rank, sent, now);
  runner({message.from.job, to}).on_received({from, sent.id.channel, sent.id.tag}, now);
}

Time Carrier::next_due() const {
  return std::min({network_.next_due(), wake_ups_.earliest(), events_.empty() ? kNever : events_.top().at});
}

void Carrier::run_due(Time now) {
  network_.run_due(now, [this, now](Transfer& transfer, const Work& work) {
    const auto token = static_cast<std::uint32_t>(work.token);
    (work.token & kOfDelegate) != 0 ? delegate_.on_work_done(token, now) : on_last_bit(transfer, token, now);
  });
  while (true) {
    if (!events_.empty() && events_.top().at <= now) {
      const Event event = events_.top();
      events_.pop();
      handle(event);
    } else if (wake_ups_.earliest() <= now) {
      members_[wake_ups_.earliest_slot()]->runner().on_due(now);
    } else {
      return;
    }
  }
}

}  // namespace sluice::flow

#include "wire/credits.hpp"

#include <bit>

#include "wire/format/pfc.hpp"

namespace sluice {
namespace {

struct CreditFrame {
  using Code = std::array<std::uint8_t, 5>;
  /// IEEE 802.3's opcode for extensions, and a locally administered company ID.
  static constexpr Code kCode{0xFF, 0xFE, 0x02, 0x53, 0x50};
  static constexpr unsigned kWantsAnswer = 0x80;

  EthernetHeader ethernet;
  Code code;
  std::uint8_t lane;  // and kWantsAnswer
  Be32 sent;
  Be32 limit;
};
static_assert(sizeof(CreditFrame) == 28);

}  // namespace

Frame build_credit_report(FramePools& pools, const MacAddress& source, const CreditReport& report) {
  Frame frame = pools.allocate(kSmallestFrame, kSmallestFrame);
  write_mac_control(frame.stored(), source);
  auto& fields = header_at<CreditFrame>(frame.data());
  fields.code = CreditFrame::kCode;
  fields.lane =
      static_cast<std::uint8_t>(report.lane | (report.wants_answer ? CreditFrame::kWantsAnswer : 0));
  fields.sent = report.sent;
  fields.limit = report.limit;
  return frame;
}

std::optional<CreditReport> parse_credit_report(std::span<const std::uint8_t> frame) {
  if (frame.size() < sizeof(CreditFrame) || !is_mac_control(frame)) return std::nullopt;
  const auto& fields = header_at<CreditFrame>(frame.data());
  const Priority lane = fields.lane & ~CreditFrame::kWantsAnswer;
  if (fields.code != CreditFrame::kCode || lane >= kPriorities) return std::nullopt;
  return CreditReport{lane, (fields.lane & CreditFrame::kWantsAnswer) != 0, fields.sent, fields.limit};
}

Credits::Credits(const CreditPlan& plan, Bytes largest_frame)
    : lanes_(plan.lanes),
      frame_(blocks_in(largest_frame)),
      own_capacity_(blocks_in(plan.own_buffer)),
      peer_capacity_(blocks_in(plan.peer_buffer)),
      line_rate_need_(plan.line_rate_buffer / kCreditBlock + frame_),
      patience_(plan.patience),
      round_trip_(plan.round_trip) {
  accounts_.fill({.limit = blocks_in(plan.peer_buffer), .granted = blocks_in(plan.own_buffer)});
}

void Credits::spend(Priority lane, Bytes size, Time now) {
  accounts_[lane].sent += blocks_in(size);
  ask_if_starved(lane, now);
}

void Credits::ask_if_starved(Priority lane, Time now) {
  if (!is_starved(lane)) return;
  ran_out_ |= mask_of(lane);
  ask_at_ = earlier(ask_at_, now + patience_);
}

bool Credits::hold(Priority lane, Bytes size) {
  if (accounts_[lane].held + blocks_in(size) > own_capacity_) return false;
  accounts_[lane].held += blocks_in(size);
  return true;
}

void Credits::count_arrival(Priority lane, Bytes size, Time now) {
  accounts_[lane].received += blocks_in(size);
  grant_if_needed(lane, now);
}

void Credits::release(Priority lane, Bytes size, Time now) {
  accounts_[lane].held -= blocks_in(size);
  grant_if_needed(lane, now);
}

void Credits::withhold(PriorityMask lanes, Time now) {
  withheld_ = lanes;
  for_each_priority(lanes_, [&](Priority lane) { grant_if_needed(lane, now); });
}

Blocks Credits::limit_to_grant(Priority lane) const {
  const Account& account = accounts_[lane];
  if (contains(withheld_, lane)) return account.granted;
  return account.received + static_cast<Blocks>(own_capacity_ - account.held);
}

/// A report takes 84 B of the link, not InfiniBand's 6, so it waits until the sender needs it.
void Credits::grant_if_needed(Priority lane, Time now) {
  if (!contains(lanes_, lane) || own_capacity_ == 0) return;
  const Account& account = accounts_[lane];
  // While much is waiting here, the sender is in no hurry.
  const std::int64_t batch = std::clamp<std::int64_t>(account.held / 8, 1, 4 * frame_);
  if (distance(account.received, account.granted) < line_rate_need_ &&
      distance(account.granted, limit_to_grant(lane)) >= batch)
    tell(mask_of(lane), now);
}

void Credits::tell(PriorityMask lanes, Time now) {
  to_tell_ |= lanes;
  tell_at_ = earlier(tell_at_, now);
}

void Credits::obey(const CreditReport& report, Time now) {
  if (!contains(lanes_, report.lane)) return;
  Account& account = accounts_[report.lane];
  // The cable keeps the order, so whatever has not come by now was lost.
  account.received = report.sent;
  // More than the peer can hold means that one of the two has started anew.
  account.limit = distance(account.sent, report.limit) <= peer_capacity_ ? report.limit : account.sent;
  ask_if_starved(report.lane, now);
  grant_if_needed(report.lane, now);
  if (report.wants_answer) tell(mask_of(report.lane), now);
}

CreditReport Credits::take_report(Time now) {
  if (ask_at_ <= now) {
    asking_ |= ran_out_;
    tell(std::exchange(ran_out_, 0), now);
    ask_at_ = kNever;
  }
  const auto lane = static_cast<Priority>(std::countr_zero(to_tell_));
  Account& account = accounts_[lane];
  account.granted = limit_to_grant(lane);
  const CreditReport report{lane, contains(asking_, lane), account.sent, account.granted};
  to_tell_ &= ~mask_of(lane);
  asking_ &= ~mask_of(lane);
  if (to_tell_ == 0) tell_at_ = kNever;
  ask_if_starved(lane, now);
  return report;
}

}  // namespace sluice

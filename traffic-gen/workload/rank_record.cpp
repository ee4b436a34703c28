#include "traffic-gen/workload/rank_record.hpp"

#include <bit>

namespace sluice {

void LatencyHistogram::add(Time time, Time target) {
  constexpr int kLeadingBits = 11;
  const int spare_bits =
      std::max(64 - std::countl_zero(static_cast<std::uint64_t>(time.count())) - kLeadingBits, 0);
  bins_[time.count() >> spare_bits << spare_bits].add(time);
  sums_.add(time);
  if (time <= target) ++within_target_;
}

void LatencyHistogram::merge(const LatencyHistogram& other) {
  for (const auto& [floor, bin] : other.bins_) bins_[floor].merge(bin);
  sums_.merge(other.sums_);
  within_target_ += other.within_target_;
}

Time LatencyHistogram::percentile(std::int64_t per_thousand) const {
  std::int64_t left = (sums_.count * per_thousand + 999) / 1000;
  for (const auto& entry : bins_) {
    left -= entry.second.count;
    if (left <= 0) return entry.second.longest;
  }
  return sums_.longest;
}

SendLog::Channel& SendLog::channel_for(Rank peer, std::uint32_t number) {
  Channel& channel = channels_[std::uint64_t{peer} << 32U | number];
  channel.peer = peer;
  channel.number = number;
  return channel;
}

void SendLog::count_condensed(const Channel& sums, std::int64_t messages) {
  Channel& channel = channel_for(sums.peer, sums.number);
  channel.bytes += sums.bytes;
  channel.active += sums.active;
  sums_.count += messages;
}

SendLog::Channel& SendLog::start(MessageId message, Time now) {
  Channel& channel = channel_for(message.peer, message.channel);
  begin_sending(now);
  if (channel.outstanding++ == 0) channel.active -= now;
  return channel;
}

void SendLog::finish(Channel& channel, const SendRecord& send) {
  channel.bytes += send.size;
  if (--channel.outstanding == 0) channel.active += send.end;
  end_sending(send.end);
  sums_.add(send.end - send.start);
  if (draws_.chance(keep_share_)) kept_.push_back(send);
}

Spans SendLog::spans(Time now) const {
  Spans all = spans_;
  if (outstanding_ > 0) all.add(outstanding_since_, now);
  return all;
}

std::vector<SendLog::Channel> SendLog::channels(Time now) const {
  std::vector<std::uint64_t> keys;
  keys.reserve(channels_.size());
  for (const auto& entry : channels_) keys.push_back(entry.first);
  std::ranges::sort(keys);
  std::vector<Channel> in_order(keys.size());
  std::ranges::transform(keys, in_order.begin(), [this](std::uint64_t key) { return channels_.at(key); });
  for (Channel& channel : in_order) channel.active += channel.outstanding > 0 ? now : Time{};
  return in_order;
}

}  // namespace sluice

#include "switch/routing/neighbour_table.hpp"

namespace sluice {
namespace {

// RFC 4861 section 10: RETRANS_TIMER and MAX_MULTICAST_SOLICIT. Linux does the same for ARP.
constexpr Time kBetweenQuestions = 1s;
constexpr int kTriesForUnknown = 3;

constexpr Time kNeighbourLifetime = 60s;
/// Questions travel in a lossy priority, and a few that congestion drops must not cost lossless frames.
constexpr int kTriesForKnown = 30;

}  // namespace

const NeighbourTable::Entry* NeighbourTable::use(const IpAddress& address, const Question& question,
                                                 Time now) {
  const auto found = entries_.find(address);
  if (found == entries_.end()) return nullptr;
  if (now - found->second.confirmed_at >= kNeighbourLifetime && !open_.contains(address)) [[unlikely]] {
    open_.emplace(address, OpenQuestion{question, now, kTriesForKnown});
    next_timer_ = now;
  }
  return &found->second;
}

bool NeighbourTable::make_room(const IpAddress& address, const Question& question, Time now) {
  auto found = open_.find(address);
  if (found == open_.end()) {
    if (unknown_ == kMostQuestions) return false;
    found = open_.emplace(address, OpenQuestion{question, now, kTriesForUnknown}).first;
    ++unknown_;
    next_timer_ = now;
  }
  return found->second.waiting.size() < kMostWaitingForOne && waiting_ < kMostWaiting;
}

void NeighbourTable::add_waiting(const IpAddress& address, Waiting waiting) {
  open_.at(address).waiting.push_back(std::move(waiting));
  ++waiting_;
}

std::vector<NeighbourTable::Waiting> NeighbourTable::learn(const IpAddress& address, const Entry& entry) {
  const bool is_new = !entries_.contains(address);
  if (is_new && entries_.size() == kMostNeighbours) forget_old_entries(entry.confirmed_at);
  if (!is_new || entries_.size() < kMostNeighbours) entries_.insert_or_assign(address, entry);
  auto answered = open_.extract(address);
  if (!answered) return {};
  if (is_new) --unknown_;
  waiting_ -= answered.mapped().waiting.size();
  return std::move(answered.mapped().waiting);
}

/// It reads the whole table, so a flood of new addresses must not set it off each time.
void NeighbourTable::forget_old_entries(Time now) {
  if (now < next_sweep_) return;
  next_sweep_ = now + kBetweenQuestions;
  for (auto each = entries_.begin(); each != entries_.end();) {
    const bool is_old = now - each->second.confirmed_at >= kNeighbourLifetime && !open_.contains(each->first);
    each = is_old ? entries_.erase(each) : std::next(each);
  }
}

std::vector<NeighbourTable::Waiting> NeighbourTable::on_timer(
    Time now, const std::function<void(const IpAddress&, const Question&)>& ask) {
  std::vector<Waiting> given_up;
  next_timer_ = kNever;
  for (auto each = open_.begin(); each != open_.end();) {
    auto& [address, open] = *each;
    if (open.due_at <= now && open.tries_left == 0) {
      if (entries_.erase(address) == 0) --unknown_;
      std::ranges::move(open.waiting, std::back_inserter(given_up));
      each = open_.erase(each);
      continue;
    }
    if (open.due_at <= now) {
      --open.tries_left;
      open.due_at = now + kBetweenQuestions;
      ask(address, open.question);
    }
    next_timer_ = earlier(next_timer_, open.due_at);
    ++each;
  }
  waiting_ -= given_up.size();
  return given_up;
}

}  // namespace sluice

#pragma once

#include <tsl/robin_map.h>

#include <functional>
#include <map>
#include <vector>

#include "core/random.hpp"
#include "wire/format/ip_address.hpp"
#include "wire/frame.hpp"

namespace sluice {

/// A router's MAC addresses by IP address, the questions that are open, and the frames that wait for their
/// answers. All three are bounded.
class NeighbourTable {
 public:
  static constexpr std::size_t kMostNeighbours = 16384;
  static constexpr std::size_t kMostQuestions = 256;  ///< about addresses that it does not know
  static constexpr std::size_t kMostWaitingForOne = 256;
  static constexpr std::size_t kMostWaiting = 1024;

  struct Entry {
    MacAddress mac;
    HostId behind;  ///< whose cable it answered on
    Time confirmed_at;
  };

  struct Waiting {
    Frame frame;
    HostId origin;
    PortId ingress;
  };

  /// How to ask.
  struct Question {
    std::uint32_t subnet;
    std::optional<int> vlan;
    PortId ingress;  ///< of the frame that raised it
  };

  /// Null if it is unknown. An old entry is still used, while it is asked for again.
  const Entry* use(const IpAddress& address, const Question& question, Time now);
  /// Asks for the address. False if there is no room for one more frame to wait.
  bool make_room(const IpAddress& address, const Question& question, Time now);
  /// After make_room().
  void add_waiting(const IpAddress& address, Waiting waiting);

  /// Whether it has the address, or has asked for it.
  [[nodiscard]] bool cares_about(const IpAddress& address) const {
    return entries_.contains(address) || open_.contains(address);
  }
  /// Returns the frames that waited, the oldest first.
  std::vector<Waiting> learn(const IpAddress& address, const Entry& entry);

  [[nodiscard]] Time next_timer() const { return next_timer_; }
  /// Calls `ask` for each question that is due. Returns the frames that have waited in vain.
  std::vector<Waiting> on_timer(Time now, const std::function<void(const IpAddress&, const Question&)>& ask);

  /// In no order.
  [[nodiscard]] std::vector<std::pair<IpAddress, Entry>> entries() const {
    return {entries_.begin(), entries_.end()};
  }

 private:
  struct OpenQuestion {
    Question question;
    Time due_at;
    int tries_left;
    std::vector<Waiting> waiting{};
  };

  struct Hash {
    std::size_t operator()(const IpAddress& address) const {
      const std::uint8_t* const bytes = address.v6().data();
      return mix_bits(mix_bits(header_at<Le64>(bytes)) ^ header_at<Le64>(bytes, sizeof(Le64)));
    }
  };

  void forget_old_entries(Time now);

  tsl::robin_map<IpAddress, Entry, Hash> entries_;
  std::map<IpAddress, OpenQuestion> open_;
  std::size_t unknown_ = 0;  // of the open questions, those without an entry
  std::size_t waiting_ = 0;
  Time next_timer_ = kNever;
  Time next_sweep_{};
};

}  // namespace sluice

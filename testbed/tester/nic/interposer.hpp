#pragma once

#include "testbed/tester/bench/pause_storm.hpp"

namespace sluice::tester {

/// A bump in the wire between two NICs, as in Lumina (Yu et al., SIGCOMM 2023). It follows one RC connection,
/// and lets a script drop, mark or delay its packets. All other frames pass untouched.
class Interposer final : public Node {
 public:
  struct Packet {
    enum class Kind { kData, kAck, kNak, kCnp };

    Kind kind;
    Time at;
    Sequence sequence;  ///< the PSN, unwrapped
    Bytes size;
    Bytes payload = 0;
    bool is_resent = false;
    bool wants_ack = false;
    bool is_ecn_capable = false;
  };

  enum class Action {
    kPass,
    kDrop,
    kMark,
    kSwap,  ///< it leaves behind the next data packet
  };
  using Script = std::function<Action(const Packet&)>;

  Interposer(std::span<const Cable> cables, FramePools& pools);

  /// Whether it has found a connection that sends WRITEs or SENDs, and seen that acknowledged. The rest needs
  /// one.
  [[nodiscard]] bool has_connection() const { return requester_qp_.has_value(); }
  [[nodiscard]] const Cable& sender() const { return sides_[sender_].cable; }
  [[nodiscard]] const Cable& receiver() const { return sides_[1 - sender_].cable; }
  [[nodiscard]] Priority priority() const { return priority_; }
  [[nodiscard]] Timestamps timestamps() const { return timestamps_; }

  /// That sent data before it chose one.
  [[nodiscard]] std::size_t connections_seen() const { return sightings_.size(); }

  /// Then packets queue in the receiver, which delays its answers.
  [[nodiscard]] bool receiver_pauses() const { return receiver_pauses_; }

  /// Towards the sender.
  [[nodiscard]] PauseStorm& storm() { return sides_[sender_].storm; }
  /// Null passes everything.
  void follow(Script script) { script_ = std::move(script); }

  Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) override;
  void block_port(PortId /*port*/, bool /*blocked*/, Time /*now*/) override {}
  void skip(Window /*skipped*/) override {}
  void call_off_events(Time /*from*/) override {}

 private:
  struct Side {
    Cable cable;
    PauseStorm storm;
    Time free_at{};
  };

  /// One direction of a queue pair.
  struct Sighting {
    std::int64_t packets = 0;
    Sequence highest = 0;
  };

  void send_pauses(Window window, Departures& departures);
  void send(std::size_t side, Frame frame, Time now, Departures& departures);
  void pass(std::size_t side, Frame frame, Time now, Departures& departures);
  void look_for_connection(std::size_t side, const Frame& frame, Layout layout);
  std::optional<Packet> read(std::size_t side, const Frame& frame, Layout layout, Time at);

  std::vector<Side> sides_;
  FramePools& pools_;
  Script script_;
  Frame swapped_;

  std::map<std::pair<std::size_t, std::uint32_t>, Sighting> sightings_;  // by side and destination QP
  std::size_t sender_ = 0;
  std::uint32_t responder_qp_ = 0;
  std::optional<std::uint32_t> requester_qp_;
  Sequence highest_ = 0;
  Priority priority_ = 0;
  bool receiver_pauses_ = false;
  Timestamps timestamps_ = Timestamps::kFabric;
};

}  // namespace sluice::tester

#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "core/deadline_tree.hpp"
#include "engine/packet/fabric.hpp"
#include "wire/inbox.hpp"

namespace sluice {

/// Runs some of a fabric's nodes on one lcore, a window at a time. Both clocks are built on it.
///
/// No frame arrives sooner than the shortest cable allows, so within a window of that length the nodes cannot
/// affect each other, and each is polled once. Nodes without work are not visited.
///
/// In a Clos fabric every cable joins an odd tier to an even one. These two sides can take turns, each
/// running a cable's delay ahead of the other, which makes their windows a round trip long.
class WindowLoop {
 public:
  /// A port whose cable leads to a node that some other loop runs.
  struct Exit {
    LinkEnd end;
    std::vector<TimedFrame>* frames;  ///< stamped with their arrival at the other end; the clock empties it
  };

  /// They are in order. With any host of a server, `nodes` has all that the fabric runs of that server.
  WindowLoop(Fabric& fabric, std::vector<NodeId> nodes);
  WindowLoop(const WindowLoop&) = delete;
  WindowLoop& operator=(const WindowLoop&) = delete;
  ~WindowLoop() = default;

  /// The shortest delay of any cable between its nodes.
  [[nodiscard]] Time longest_window() const { return longest_window_; }
  [[nodiscard]] const std::vector<NodeId>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Exit>& exits() const { return exits_; }
  /// It comes after any that the loop has.
  void add_tap(Tap tap);
  /// All that it has, as one; so that set_tap() can take a later one away again.
  [[nodiscard]] const Tap& tap() const { return tap_; }
  void set_tap(Tap tap) { tap_ = std::move(tap); }
  /// Shows the tap frames that come from a device.
  void tap_arrivals(LinkEnd from, std::span<const TimedFrame> frames) const;
  [[nodiscard]] bool has_tap() const { return tap_ != nullptr; }

  /// The time of the next arrival or timer, or kNever.
  [[nodiscard]] Time next_work() const { return earlier(sides_[0].next_work(), sides_[1].next_work()); }

  /// Both sides together. The window must be no longer than longest_window().
  void run(Window window);
  /// The sides in turns. Nothing from outside may arrive before `end`. `divisor` shortens each window.
  void run_until(Time end, int divisor);

  /// A frame from outside the loop.
  void deliver(NodeId to, TimedFrame frame) {
    Slot& slot = *slot_of_[to];
    slot.inbox.add(frame.renumbered(first_port_of_[to]));
    wake(slot, frame.at());
    // Not just the frame's time: a node that slept may have a timer before it.
    slot.side->earliest_awake = earlier(slot.side->earliest_awake, slot.next_work);
  }

  /// Frames that come by one port, in order. `produce` gets a function to call with each and its time.
  template <class Produce>
  void deliver_in_order(LinkEnd to, Produce produce) {
    Slot& slot = *slot_of_[to.node];
    std::vector<TimedFrame>& inbox = slot.inbox.frames();
    const std::size_t before = inbox.size();
    const auto port = static_cast<PortId>(first_port_of_[to.node] + to.port);
    produce([&inbox, port](TimedFrame frame, Time at) { inbox.emplace_back(frame.moved_to(at, port)); });
    if (inbox.size() > before) wake(to.node, inbox[before].at());
  }

  /// Likewise for a switch, when they have their times and their port already. There must be some.
  void deliver_run(NodeId to, std::span<const TimedFrame> frames) {
    slot_of_[to]->inbox.add_run(frames);
    wake(to, frames.front().at());
  }

  /// For nodes that were changed from outside.
  void wake(NodeId node, Time now);
  void wake_all(Time now);
  void skip(Window skipped);
  void block_port(LinkEnd end, bool blocked, Time now);

 private:
  struct Slot;

  struct Side {
    [[nodiscard]] Time next_work() const { return earlier(earliest_awake, sleepers.earliest()); }

    // A node with work in the next few windows is awake, which is cheaper than keeping its place among the
    // sleepers.
    std::vector<Slot*> awake;
    Time earliest_awake = kNever;
    DeadlineTree sleepers;
    std::vector<Slot*> slots;      // by their place among the sleepers
    Time longest_window = kNever;  // that its nodes, and any cables between them, allow
    Time delay_to_other = kNever;  // the shortest
  };

  struct alignas(32) Cable {
    Slot* to;
    Time delay;
    std::int64_t port_change;  // from the number of its port here to that in the other slot
  };

  /// A node with its inbox and cables, or just an inbox for an Exit.
  struct alignas(kCacheLine) Slot {
    Node* node = nullptr;
    Time next_work{};
    bool is_awake = true;
    bool sorts_arrivals = false;
    std::uint32_t index = 0;
    Inbox inbox;
    std::vector<Cable> cables;
    Side* side = nullptr;
    std::vector<LinkEnd> ends;  // by port, as the topology names them
  };

  static void wake(Slot& slot, Time at) {
    if (at >= slot.next_work) return;
    slot.next_work = at;
    if (!slot.is_awake) rouse(slot);
  }

  void choose_sides();
  void run_side(Side& side, Window window);
  static void note_arrivals(Side& side);
  static void look_ahead(std::span<Slot* const> awake, Time until);
  /// Or else most of its ports will not be touched.
  static bool is_busy(const Slot& slot) { return 4 * (slot.inbox.size() + 1) >= slot.cables.size(); }
  static void rouse(Slot& slot);
  void apply_tap(const Slot& slot);
  void connect(const Experiment& experiment, LinkEnd end);
  Inbox::Burst take_arrivals(Slot& slot, Window window);
  void poll(Slot& slot, Window window);
  static std::size_t pass_first_run(std::span<TimedFrame> departures, const Cable* cables);
  void poll_into(const Cable& cable, Slot& slot, Window window);

  std::vector<NodeId> nodes_;
  bool is_beyond_cache_;
  bool has_devices_;
  std::vector<Slot*> slot_of_;                // by node; null for those that it does not run
  std::vector<PortId> first_port_of_;         // likewise, in its slot
  std::vector<std::unique_ptr<Slot>> slots_;  // the nodes in order, then the exits
  std::vector<Exit> exits_;
  Time longest_window_ = kNever;
  std::array<Side, 2> sides_;
  Inbox::Scratch scratch_;
  Departures departures_;
  Tap tap_;
};

}  // namespace sluice

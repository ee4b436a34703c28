#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"
#include "model/topology.hpp"

namespace sluice {

/// The only way from the control plane to the nodes: commands that the polling lcores run between two
/// batches. An lcore never waits and takes no lock.
class Mailbox {
 public:
  /// It is called for each node of this process, on that node's lcore; never for two at once.
  using Command = std::function<void(NodeId node, Time now)>;

  explicit Mailbox(std::size_t lcores) : slots_(lcores) {}

  [[nodiscard]] std::size_t lcores() const { return slots_.size(); }

  /// From any other thread. Returns when the command is done; throws RunError if the lcores have stopped.
  void send(const Command& command) {
    const std::scoped_lock one_at_a_time(senders_);
    for (Slot& slot : slots_) {
      if (is_closed_) throw RunError("the run has ended");
      slot.requests.push(&command);
      for (const Command* done = nullptr; !slot.replies.pop(done); std::this_thread::sleep_for(100us)) {
        if (is_closed_) throw RunError("the run has ended");
      }
    }
  }

  /// From an lcore. Says whether there was a command.
  bool serve(std::size_t lcore, std::span<const NodeId> nodes, Time now) {
    const Command* command = nullptr;
    if (!slots_[lcore].requests.pop(command)) return false;
    for (const NodeId node : nodes) (*command)(node, now);
    slots_[lcore].replies.push(command);
    return true;
  }

  /// Once no lcore will ever call serve() again.
  void close() { is_closed_ = true; }

 private:
  using Queue = boost::lockfree::spsc_queue<const Command*, boost::lockfree::capacity<1>>;

  struct Slot {
    Queue requests;
    Queue replies;
  };

  std::vector<Slot> slots_;
  std::mutex senders_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace sluice

#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <functional>
#include <mutex>
#include <thread>

#include <span>
#include <vector>
#include "core/error.hpp"
#include "core/units.hpp"
#include "model/topology.hpp"

namespace sluice {

/// The only way from the control plane to the nodes: errands that the polling lcores run between two batches.
/// An lcore never waits and takes no lock.
class Mailbox {
 public:
  /// It is called for each node of this process, on that node's lcore; never for two at once.
  using Errand = std::function<void(NodeId node, Time now)>;

  explicit Mailbox(std::size_t lcores) : slots_(lcores) {}

  /// From any other thread. Returns when the errand is done; throws RunError if the lcores have stopped.
  void send(const Errand& errand) {
    const std::scoped_lock one_at_a_time(senders_);
    for (Slot& slot : slots_) {
      if (is_closed_) throw RunError("the run has ended");
      slot.requests.push(&errand);
      for (const Errand* done = nullptr; !slot.replies.pop(done); std::this_thread::sleep_for(100us)) {
        if (is_closed_) throw RunError("the run has ended");
      }
    }
  }

  /// From an lcore. Says whether there was an errand.
  bool serve(std::size_t lcore, std::span<const NodeId> nodes, Time now) {
    const Errand* errand = nullptr;
    if (!slots_[lcore].requests.pop(errand)) return false;
    for (const NodeId node : nodes) (*errand)(node, now);
    slots_[lcore].replies.push(errand);
    return true;
  }

  /// Once no lcore will ever call serve() again.
  void close() { is_closed_ = true; }

 private:
  using Queue = boost::lockfree::spsc_queue<const Errand*, boost::lockfree::capacity<1>>;

  struct Slot {
    Queue requests;
    Queue replies;
  };

  std::vector<Slot> slots_;
  std::mutex senders_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace sluice

#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <functional>
#include <mutex>
#include <thread>

#include "core/error.hpp"
#include "core/units.hpp"

namespace sluice {

/// The only way from the control plane to the nodes: errands that the polling lcore runs between two batches.
/// The lcore never waits and takes no lock.
class Mailbox {
 public:
  using Errand = std::function<void(Time now)>;

  /// From any other thread. Returns when the errand is done; throws RunError if the lcore has stopped.
  void send(const Errand& errand) {
    const std::scoped_lock one_at_a_time(senders_);
    if (is_closed_) throw RunError("the run has ended");
    requests_.push(&errand);
    for (const Errand* done = nullptr; !replies_.pop(done); std::this_thread::sleep_for(100us)) {
      if (is_closed_) throw RunError("the run has ended");
    }
  }

  /// From the lcore. Says whether there was an errand.
  bool serve(Time now) {
    const Errand* errand = nullptr;
    if (!requests_.pop(errand)) return false;
    (*errand)(now);
    replies_.push(errand);
    return true;
  }

  /// Once the lcore will never call serve() again.
  void close() { is_closed_ = true; }

 private:
  using Queue = boost::lockfree::spsc_queue<const Errand*, boost::lockfree::capacity<1>>;

  Queue requests_;
  Queue replies_;
  std::mutex senders_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace sluice

#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/engine.hpp"
#include "engine/rendezvous/terms.hpp"

namespace sluice {

/// How the processes of a run with real NICs find each other, start together and end together, over TCP. If
/// one fails, dies or never comes, all learn why.
///
/// It goes in rounds, each of which ends when every process has done its part. The calls that wait throw
/// RunError if the rendezvous fails, or when `keep_waiting` says no.
class Rendezvous {
 public:
  enum class Round { kPeerInfo, kReady, kFinished, kResults };

  /// It connects in the background. Throws InputError if the address cannot be right.
  Rendezvous(RendezvousTerms terms, std::function<bool()> keep_waiting);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  /// Gives this process's, and waits for everyone's.
  PeerInfos exchange(const PeerInfos& own);
  /// For kReady and kFinished. Saying it again does nothing.
  void announce(Round round);
  void wait_for(Round round);
  /// The last round. It gives this process's part of each job, and returns the whole.
  std::vector<PooledJob> pool_results(const std::vector<Job>& jobs, const std::vector<PooledJob>& own);

  /// Any thread may ask these two; they take no lock.
  [[nodiscard]] bool is_past(Round round) const { return rounds_done_ > static_cast<int>(round); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] std::string failure() const;
  /// Tells the others why this process is leaving.
  void abandon(const std::string& reason);

 private:
  void attend(const std::stop_token& stop);
  void say(std::string message);
  void hear(const std::string& parts);
  void fail(const std::string& reason);

  RendezvousTerms terms_;
  std::function<bool()> keep_waiting_;
  int rounds_joined_ = 0;
  std::atomic<int> rounds_done_ = 0;
  std::atomic<bool> has_failed_ = false;

  mutable std::mutex lock_;
  std::condition_variable changed_;
  std::vector<std::string> to_say_;
  std::string last_parts_;
  std::string failure_;

  struct Network;
  std::unique_ptr<Network> network_;
  std::jthread hub_;
  std::jthread attendant_;
};

/// Returns the record of `run`, which takes this process through the first three rounds. However it ends, the
/// other processes learn of it.
RunRecord run_with_rendezvous(const Experiment& experiment, const RendezvousTerms& terms, Observer& observer,
                              const std::function<RunRecord(Rendezvous&)>& run);

}  // namespace sluice

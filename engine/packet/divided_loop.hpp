#pragma once

#include "engine/packet/crew.hpp"
#include "engine/packet/peers.hpp"
#include "engine/referee.hpp"
#include "engine/packet/window_loop.hpp"

namespace sluice {

/// The parts of a fabric, each with a WindowLoop and an lcore, in one process or several. They run side by
/// side for as long as none can affect another, and then hand over the frames between them.
///
/// Every process must make the same calls, and gets the same answers.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class DividedLoop {
 public:
  /// `peers` is null if there is one process. `window_divisor` cuts each window into that many.
  DividedLoop(Fabric& fabric, Peers* peers, int window_divisor, const Tap& tap);
  DividedLoop(const DividedLoop&) = delete;
  DividedLoop& operator=(const DividedLoop&) = delete;
  ~DividedLoop();

  [[nodiscard]] Time next_work() const { return next_work_; }
  /// Throws RunError, whichever process failed.
  void run_until(Time end);

  void take_survey(Survey& survey, Time now);
  [[nodiscard]] bool has_frames();

  /// Gives the first process the nodes of all others, as they ended.
  void gather_nodes(Time stopped_at);

 private:
  struct Letter {
    TimedFrame frame;
    NodeId to;
  };

  /// Frames for one part. They are written in one round and read in the next, so there are two.
  struct alignas(128) Mailbox {
    std::array<std::vector<Letter>, 2> letters;
  };

  struct Outlet {
    std::vector<TimedFrame>* frames;
    NodeId to;
    Mailbox* mailbox;
  };

  struct alignas(128) Part {
    std::unique_ptr<WindowLoop> loop;
    std::vector<Outlet> outlets;
    std::vector<Mailbox> mail;  // for each part of this process, and then for each process
    Time next_work{};           // of its nodes and the frames that it has just posted
    Survey survey;
  };

  void run_part(std::size_t index, Time end);
  void trade_with_peers(const std::string& failure);
  void take_letters(Unpacker& message);

  Fabric& fabric_;
  const Division& division_;
  Peers* peers_;
  std::size_t process_;
  int window_divisor_;
  Crew crew_;
  std::vector<Part> parts_;
  std::vector<Mailbox> from_peers_;  // by part
  std::size_t writing_ = 0;          // which of each mailbox's two
  Time next_work_{};
};

}  // namespace sluice

#pragma once

#include "testbed/tester/switch/survey.hpp"

namespace sluice::tester {

/// So many bytes from one port wait for another.
struct Backlog {
  Path path;
  Bytes bytes;
};

/// What a switch with PFC holds, found by counting frames and not by timing them. Each is measured when it is
/// first asked for. They throw Failed or Skipped if there is no such thing.
class LosslessBuffer {
 public:
  /// Sluice's default for switch.reserved, which stands unless a measurement clearly differs.
  static constexpr Bytes kReserved = 4 * kKiB;

  explicit LosslessBuffer(Survey& survey) : survey_(survey), tester_(survey.tester()) {}

  /// The most from one port that the switch holds without pausing it, while it holds nothing else.
  Bytes threshold();
  /// The same on another path, beside other backlogs, and to within `share` of itself.
  Bytes threshold(Path path, std::span<const Backlog> others, double share);

  /// As Choudhury and Hahne's dynamic threshold would have it.
  struct Pool {
    Bytes size;
    double alpha;
    Bytes reserved;  ///< for each port, before it uses the pool
  };
  Pool pool();

  struct Headroom {
    std::optional<Bytes> size;  ///< unless it is more than was tried
    Bytes tried;
    Bytes needed;  ///< for the scenario's cable

    [[nodiscard]] bool is_too_small() const { return size && *size + kStep < needed; }
    static constexpr Bytes kStep = 128;
  };
  const Headroom& headroom();

 private:
  /// Returns what had been sent when the pause came.
  Bytes fill_until_paused(Path path, std::span<const Backlog> others);
  /// `fall` is by how much the threshold fell beside that backlog.
  Bytes reserve(Bytes backlog, Bytes fall);
  /// How many of these the switch takes beyond its threshold, from a sender that ignores the pause.
  std::int64_t frames_kept(std::vector<Bytes> sizes);

  Survey& survey_;
  SwitchTester& tester_;
  std::optional<Bytes> threshold_;
  std::optional<Pool> pool_;
  std::optional<Headroom> headroom_;
};

}  // namespace sluice::tester

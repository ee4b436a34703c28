#pragma once

#include "engine/engine.hpp"
#include "engine/packet/fabric.hpp"
#include "engine/packet/peers.hpp"

namespace sluice {

struct VirtualOptions {
  std::size_t cores = 1;
  Peers* peers = nullptr;  ///< if processes share the fabric

  // For tests. The last two must change no result.
  Tap tap{};
  int window_divisor = 1;  ///< cuts each window into this many
  bool takes_short_cuts = true;
};

/// Runs a whole fabric on the virtual clock: as fast as its cores can, skipping idle time.
class VirtualEngine final : public Engine {
 public:
  /// Starts EAL if it is not running. Throws RunError.
  explicit VirtualEngine(VirtualOptions options = {});

  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;
  /// The middle of run(), for a caller that wants to look at the nodes afterwards.
  Outcome drive(Fabric& fabric, Observer& observer);

  [[nodiscard]] bool has_peers() const { return options_.peers != nullptr; }
  [[nodiscard]] bool is_first_process() const override {
    return options_.peers == nullptr || options_.peers->rank() == 0;
  }
  bool holds_in_any_process(bool own) override {
    return options_.peers != nullptr ? options_.peers->any(own) : own;
  }

 private:
  VirtualOptions options_;
};

}  // namespace sluice

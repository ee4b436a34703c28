#pragma once

#include "engine/rendezvous/rendezvous.hpp"

namespace sluice {

/// Runs one host's ranks on a real RDMA NIC, with libibverbs.
class VerbsEngine final : public Engine {
 public:
  struct Options {
    HostId host;
    std::string device;
    std::optional<std::uint32_t> gid_index;
    RendezvousTerms rendezvous;
  };

  explicit VerbsEngine(Options options) : options_(std::move(options)) {}

  /// The NIC shows it no frames, so it has no history and no capture to keep.
  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;

 private:
  Options options_;
};

}  // namespace sluice

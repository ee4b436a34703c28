#pragma once

#include "engine/rendezvous/rendezvous.hpp"

namespace sluice {

struct VerbsRunOptions {
  HostId host;
  std::string device;
  std::optional<std::uint32_t> gid_index;
  ProgressObserver observer;
  std::function<void(const std::string&)> inform;
};

/// Runs one host's ranks on a real NIC, through the rendezvous's first three rounds. Throws InputError if the
/// NIC cannot do it, and RunError if the jobs cannot start.
RunResult run_on_verbs(const Experiment& experiment, const VerbsRunOptions& options, Rendezvous& rendezvous);

}  // namespace sluice

#pragma once

#include "engine/rendezvous/meeting.hpp"

namespace sluice {

struct VerbsRunOptions {
  HostId host;
  std::string device;
  std::optional<std::uint32_t> gid_index;
  ProgressObserver observer;
  std::function<void(const std::string&)> inform;
};

/// Runs one host's ranks on a real NIC, through the meeting's first three rounds. Throws InputError if the
/// NIC cannot do it, and RunError if the jobs cannot start.
RunResult run_on_verbs(const Experiment& experiment, const VerbsRunOptions& options, Meeting& meeting);

}  // namespace sluice

// The one interface between an experiment and whatever runs it.
#pragma once

#include <filesystem>

#include "model/run_record.hpp"

namespace sluice {

struct Progress {
  Time now;
  double share_done;  ///< of all payload
};

/// Hears how a run goes, and can end it. It is never called from a polling lcore.
class Observer {
 public:
  virtual ~Observer() = default;

  // Around the time in which ranks are at work.
  virtual void on_start(const Experiment& /*experiment*/) {}
  virtual void on_progress(const Progress& /*progress*/) {}
  virtual void on_end() {}

  virtual void inform(const std::string& /*text*/) {}
  virtual void warn(const std::string& /*text*/) {}

  /// Asked often. The run then ends as interrupted, and keeps its record.
  [[nodiscard]] virtual bool wants_to_stop() { return false; }
};

struct CaptureSettings {
  std::vector<std::string> links;  ///< each is "all", a node, or two with a comma between
  Bytes snap_length = 65535;
  Bytes size_limit = 1000 * kMB;
  std::filesystem::path file{};

  /// Both directions of each. Throws InputError.
  [[nodiscard]] std::vector<LinkEnd> ends_in(const Topology& topology) const;
};

/// What to keep of a run besides its counters.
struct Recording {
  bool keeps_history = false;  ///< of queues and flows, for plots
  CaptureSettings capture{};
};

/// Runs experiments, on some clock and on some ports.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// However the jobs fare, there is a record. Throws InputError or RunError if they cannot even start.
  virtual RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) = 0;

  // Several processes may share one engine. They must all make the same calls.

  /// Whether this is the one that gets the record's nodes.
  [[nodiscard]] virtual bool is_first_process() const { return true; }
  virtual bool holds_in_any_process(bool own) { return own; }
};

}  // namespace sluice

// What can be said of a configuration without running any traffic.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/traffic_class.hpp"

namespace sluice {

/// Unsafe means that RoCE may be dropped, taken for dropped, or deadlocked.
enum class Safety { kOk, kWarning, kUnsafe };

struct Remark {
  std::string check;
  Safety safety;
  std::string text;                     ///< with its arithmetic
  std::vector<std::string> switches{};  ///< that it is about, if any
};

struct Inspection {
  std::string variant;
  std::vector<Remark> remarks;
  std::map<std::string, std::size_t> place_of_text{};  ///< in `remarks`

  /// Remarks that differ only in their switch become one.
  void add(std::string_view check, Safety safety, const std::string& text, const std::string& at_switch = "");
  [[nodiscard]] Safety safety() const;
};

Inspection inspect(const Experiment& experiment);

std::string inspections_text(std::span<const Inspection> inspections);
std::string inspections_json(std::span<const Inspection> inspections, std::span<const std::string> warnings);

// The parts of inspect().
void inspect_buffers(const Experiment& experiment, Inspection& inspection);
void inspect_cabling(const Experiment& experiment, Inspection& inspection);
void inspect_classes(const Experiment& experiment, Inspection& inspection);
void inspect_dependencies(const Experiment& experiment, Inspection& inspection);
void inspect_hazards(const Experiment& experiment, Inspection& inspection);

/// One kind of NIC in one job. Without jobs, each kind stands for RoCE in the default priority.
struct SenderKind {
  std::string name;
  const NicProfile* nic;
  Priority priority;
};

std::vector<SenderKind> senders_of(const Experiment& experiment);

}  // namespace sluice

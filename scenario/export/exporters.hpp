// A scenario's settings in the words of real switches and NICs. Nothing here contacts a device.
#pragma once

#include "model/experiment.hpp"

namespace sluice {

struct ExportRequest {
  const Experiment& experiment;
  std::optional<std::string> node;  ///< a switch or a host
  std::vector<std::string> ports;   ///< the device's names for the switch's, or none
};

struct Export {
  std::string text;
  std::vector<std::string> notes;  ///< what was rounded or left out
};

std::vector<std::string> export_kinds();
/// Throws InputError.
Export export_as(const std::string& kind, const ExportRequest& request);

}  // namespace sluice

// The workload files that AICB writes for SimAI: a line of settings, a count, and a row for each layer.
#pragma once

#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {

struct AicbFile {
  enum class Group { kTensor, kData, kExpert, kExpertReplicas };

  struct Phase {
    Time compute{};
    std::optional<Operation> operation{};
    Group group = Group::kTensor;
    Bytes size = 0;
  };

  struct Layer {
    Phase forward;
    Phase input_gradient;
    Phase weight_gradient;
    Time update;
    std::size_t line;
    bool is_checkpoint = false;
    bool recomputes = false;  ///< the layers since the last checkpoint, before its backward pass
  };

  bool is_micro_benchmark = false;
  std::optional<Rank> tensor;  ///< nothing if every collective is among all GPUs
  Rank experts = 1;
  Rank stages = 1;
  std::optional<Rank> gpus;
  std::vector<Layer> layers;

  /// Throws InputError.
  static AicbFile read(const std::string& path, ImportReport& report);
};

}  // namespace sluice

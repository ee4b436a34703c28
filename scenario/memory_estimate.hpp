#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// The least memory that a run needs, so that one that cannot fit is refused before any is spent on it.
/// Frames in the fabric come on top. Both functions throw InputError, with the estimate.
class MemoryEstimate {
 public:
  MemoryEstimate(std::size_t processes, std::optional<Bytes> available);

  void add_fabric(const Topology& topology, const Edges& edges);
  void add_job(const Job& job);

 private:
  void require_room() const;
  [[nodiscard]] double per_process() const;

  double processes_;
  Bytes available_;
  double nodes_ = 0;
  double routes_ = 0;
  double connections_ = 0;  // how many
};

}  // namespace sluice

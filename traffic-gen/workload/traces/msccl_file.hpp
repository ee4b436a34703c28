// MSCCL's XML: a collective algorithm as steps, which each thread block of each GPU takes in order.
#pragma once

#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {

struct MscclFile {
  /// In one of the buffers i, o and s.
  struct Chunks {
    char buffer = 'i';
    std::int64_t first = 0;
  };

  /// A step receives, or else takes its source. It may add its source to that, store it, and send it.
  struct Action {
    bool receives = false;
    bool adds = false;
    bool stores = false;
    bool sends = false;
  };

  struct Instruction : Action {
    Rank gpu = 0;
    Rank to = 0;
    Rank from = 0;
    std::int64_t channel = 0;
    Chunks source{};
    Chunks destination{};
    std::int64_t count = 0;
    std::size_t block = 0;  ///< numbered over all GPUs
    std::optional<std::size_t> waits_for{};
    std::size_t sender = 0;  ///< the instruction whose message it receives
    std::size_t line = 0;
  };

  std::optional<Operation> operation;
  Rank gpus = 0;
  std::int64_t chunks = 0;  ///< in the whole buffer
  Bytes piece = 0;          ///< the most of a chunk that its protocol takes through all steps at once
  Bytes least = 0;
  Bytes most = 0;
  std::vector<bool> in_place;  ///< the ways in which it may be run
  std::size_t blocks = 0;
  std::vector<Instruction> instructions;  ///< a block's stand together, in order

  /// Throws InputError.
  static MscclFile read(const std::string& path, ImportReport& report);
};

/// Follows every chunk through the instructions, in an order in which they can run. Says which one does not
/// end up as the collective defines it, if any.
std::optional<std::string> flaw_in(const MscclFile& file, std::span<const std::size_t> order);

}  // namespace sluice

// The lines that NCCL prints with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL.
#pragma once

#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {

struct NcclLog {
  /// One rank's end of a communicator.
  struct Handle {
    std::string gpu;  ///< host, process and device
    std::int64_t size = 0;
    // Only from an Init line.
    std::optional<Member> member{};
    std::string communicator{};  ///< the same at all its ranks
  };

  struct Call {
    enum class Kind { kCollective, kSend, kReceive };

    Kind kind;
    Operation operation;
    Bytes size;
    Member root;  ///< or the peer
    std::size_t handle;
    std::size_t line;  ///< counted on through all the files
  };

  std::vector<Handle> handles;
  std::vector<Call> calls;
  std::vector<std::pair<std::size_t, std::string>> files;  ///< each with the lines before it

  static NcclLog read(const std::vector<std::string>& paths, ImportReport& report);
  [[nodiscard]] std::string place_of(std::size_t line) const;
};

}  // namespace sluice

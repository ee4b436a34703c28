#pragma once

#include <memory>

#include "engine/packet/peers.hpp"

namespace sluice {

/// Where Open MPI's mpirun has put this process, as its environment says.
struct MpiPlace {
  std::size_t rank = 0;
  std::size_t size = 1;

  static MpiPlace from_environment();
};

/// Starts MPI, and ends it when the result is destroyed. If an exception does that, the other ranks may be
/// waiting, so it leaves mpirun to end them. Throws InputError in a build without MPI.
std::unique_ptr<Peers> join_mpi_peers();

}  // namespace sluice

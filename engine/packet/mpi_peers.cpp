#include "engine/packet/mpi_peers.hpp"

#include <exception>
#include <limits>

#include "core/environment.hpp"
#include "core/error.hpp"

#ifdef SLUICE_WITH_MPI
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#endif

namespace sluice {

MpiPlace MpiPlace::from_environment() {
  return {count_in_environment("OMPI_COMM_WORLD_RANK").value_or(0),
          std::max<std::size_t>(count_in_environment("OMPI_COMM_WORLD_SIZE").value_or(1), 1)};
}

#ifdef SLUICE_WITH_MPI
namespace {

/// MPI's default is to end the job on any error, so no call needs a check.
class MpiPeers final : public Peers {
 public:
  MpiPeers() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  MpiPeers(const MpiPeers&) = delete;
  MpiPeers& operator=(const MpiPeers&) = delete;
  ~MpiPeers() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  [[nodiscard]] std::size_t rank() const override { return static_cast<std::size_t>(rank_); }
  [[nodiscard]] std::size_t size() const override { return static_cast<std::size_t>(size_); }

  std::vector<std::string> exchange(const std::vector<std::string>& messages) override {
    std::vector<MPI_Request> sends(size());
    for (std::size_t to = 0; to < size(); ++to) {
      if (messages[to].size() > std::numeric_limits<int>::max())
        throw std::length_error("over 2 GB would go from one rank to another at once; use more ranks");
      MPI_Isend(messages[to].data(), static_cast<int>(messages[to].size()), MPI_BYTE, static_cast<int>(to), 0,
                MPI_COMM_WORLD, &sends[to]);
    }
    std::vector<std::string> answers(size());
    for (int from = 0; from < size_; ++from) {
      MPI_Status status;
      int count = 0;
      MPI_Probe(from, 0, MPI_COMM_WORLD, &status);
      MPI_Get_count(&status, MPI_BYTE, &count);
      std::string& answer = answers[static_cast<std::size_t>(from)];
      answer.resize(static_cast<std::size_t>(count));
      MPI_Recv(answer.data(), count, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(size_, sends.data(), MPI_STATUSES_IGNORE);
    return answers;
  }

 private:
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace

std::unique_ptr<Peers> join_mpi_peers() { return std::make_unique<MpiPeers>(); }
#else
std::unique_ptr<Peers> join_mpi_peers() {
  throw InputError(
      "this Sluice was built without MPI; install libopenmpi-dev and build it again, or use --cores");
}
#endif

}  // namespace sluice

#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <vector>

#include "engine/packet/lcores/workers.hpp"

namespace sluice {

/// The main lcore and some of EAL's workers, which take up one task after another together.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class WorkerPool {
 public:
  using Task = std::function<void(std::size_t member)>;

  /// Throws RunError if EAL has too few lcores.
  explicit WorkerPool(std::size_t size);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  /// Returns when all have done it. It throws what the first of them threw.
  void run(const Task& task);

 private:
  void serve();
  void attempt(std::size_t member);

  std::vector<std::exception_ptr> failures_;  // by member
  std::atomic<std::size_t> joined_ = 1;
  alignas(128) const Task* task_ = nullptr;  // null to end
  std::atomic<std::uint64_t> tasks_begun_ = 0;
  alignas(128) std::atomic<std::size_t> working_ = 0;
  alignas(128) Workers workers_;  // last, since they use the rest
};

}  // namespace sluice

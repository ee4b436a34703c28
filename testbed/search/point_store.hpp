#pragma once

#include <filesystem>

#include "testbed/search/child_runs.hpp"

namespace sluice {

/// The results of a sweep's points, a file each, which any number of processes may share. A file's name is a
/// checksum of Sluice's version, the scenario, the plugins and the settings, so none is taken for another's.
class PointStore {
 public:
  using Point = std::vector<std::string>;  ///< its assignments

  /// Throws InputError.
  PointStore(std::filesystem::path folder, const SearchBase& base);

  /// Nothing if it has not been tried.
  [[nodiscard]] std::optional<ChildResult> find(const Point& point) const;
  [[nodiscard]] bool was_tried(const Point& point) const;
  /// Throws RunError.
  void keep(const Point& point, const ChildResult& result) const;
  void forget_failure(const Point& point) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Point& point, const char* extension) const;

  std::filesystem::path folder_;
  std::uint64_t checksum_ = 0;
};

}  // namespace sluice

#pragma once

#include <filesystem>

#include "testbed/search/child_runs.hpp"

namespace sluice {

/// The results of a sweep's points, a file each, which any number of processes may share. A file's name has
/// checksums of the settings, and of what is in the program, the plugins, the scenario and the files that it
/// reads, so none is taken for another's.
class PointStore {
 public:
  using Point = std::vector<std::string>;  ///< its assignments

  /// Throws InputError.
  PointStore(std::filesystem::path folder, const SearchBase& base);

  /// Nothing if it has not been tried.
  [[nodiscard]] std::optional<ChildResult> find(const Point& point) const;
  [[nodiscard]] bool was_tried(const Point& point) const;
  /// Returns the file's name. Throws RunError, also if an input has changed since its checksum was taken.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is called for its effect
  std::string keep(const Point& point, const ChildResult& result) const;
  void forget_failure(const Point& point) const;

  /// Whether a file is for a point of this experiment, in whichever grid.
  [[nodiscard]] bool is_own(const std::string& file_name) const;
  /// The files that the experiment reads, with those of the points that it was asked about.
  [[nodiscard]] std::vector<std::string> inputs() const;

 private:
  struct Input {
    std::filesystem::file_time_type changed_at;
    std::optional<std::uint32_t> checksum;
  };

  [[nodiscard]] std::filesystem::path path_of(const Point& point, const char* extension) const;
  [[nodiscard]] std::uint64_t checksum_with_files(std::uint64_t checksum,
                                                  const std::vector<std::string>& paths) const;
  void require_unchanged_inputs() const;

  std::filesystem::path folder_;
  // Both only save reading a file again.
  mutable std::map<std::string, Input> inputs_;                        // by path
  mutable std::map<std::string, std::vector<std::string>> inputs_of_;  // by assignment
  std::uint64_t checksum_ = 0;
};

}  // namespace sluice

#pragma once

#include <string>
#include <vector>

namespace sluice {

/// Every combination of some settings' values. The last axis changes fastest.
class Grid {
 public:
  static constexpr std::size_t kMostPoints = 100'000;

  struct Axis {
    std::string key;
    std::vector<std::string> values;
  };

  /// KEY=VALUE,VALUE,... where A..B stands for the whole numbers from A to B. Throws InputError.
  void add_axis(const std::string& text);

  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// By axis.
  [[nodiscard]] std::vector<std::string> values_at(std::size_t point) const;
  [[nodiscard]] std::vector<std::string> assignments_at(std::size_t point) const;

 private:
  std::vector<Axis> axes_;
  std::size_t size_ = 1;
};

}  // namespace sluice

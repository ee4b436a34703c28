#pragma once

#include <map>

#include "testbed/search/estimate.hpp"
#include "testbed/search/grid.hpp"
#include "testbed/search/point_store.hpp"

namespace sluice {

/// What the points of a sweep have measured so far. The grid and the store must outlive it.
class SweepResults {
 public:
  /// Without `figures`, it takes the usual ones.
  SweepResults(const Grid& grid, const PointStore& store, const std::vector<std::string>& figures);

  [[nodiscard]] std::size_t missing() const { return missing_; }
  /// In words, the points that left no results, and the runs that did not complete.
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

  /// A row for each run, and a column for each figure.
  [[nodiscard]] std::string runs_csv() const;
  // The means over seeds.
  [[nodiscard]] std::string means_csv() const;
  [[nodiscard]] std::string means_text() const;
  [[nodiscard]] std::string means_html(const std::string& title) const;

 private:
  /// The runs that differ only in their seed.
  struct Group {
    std::vector<std::string> labels;
    std::size_t runs = 0;
    std::map<std::string, std::vector<double>> samples{};

    [[nodiscard]] std::optional<Estimate> estimate(const std::string& figure) const {
      return samples.contains(figure) ? std::optional(Estimate(samples.at(figure))) : std::nullopt;
    }
  };

  [[nodiscard]] std::vector<std::string> labels_at(std::size_t point, const std::string& variant) const;
  void add_run(std::size_t point, const Figures& run, bool takes_usual);
  [[nodiscard]] std::string table_html(const std::string& figure) const;

  const Grid& grid_;
  const PointStore& store_;
  std::vector<std::string> label_names_;
  std::vector<std::string> figures_;
  std::set<std::string> columns_;
  std::vector<Group> groups_;
  std::map<std::vector<std::string>, std::size_t> group_with_labels_;
  std::vector<std::string> problems_;
  std::size_t missing_ = 0;
};

}  // namespace sluice

#pragma once

#include <fmt/format.h>

#include "core/import_report.hpp"
#include "scenario/export/exporters.hpp"

namespace sluice {

/// Lines for a device, and notes on where they differ from the scenario.
class Sheet {
 public:
  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_ += fmt::format(format, std::forward<Values>(values)...) + "\n";
  }

  void note(std::string text) { notes_.note(std::move(text)); }
  /// `what` is a setting that these lines cannot carry.
  void left_out(std::string_view what) { note(fmt::format("left out: {}", what)); }

  /// The nearest whole number that the device takes. `value` is in the device's `unit`.
  std::int64_t rounded(std::string_view what, double value, std::string_view unit, std::int64_t least,
                       std::int64_t most);
  std::int64_t percent(std::string_view what, double share, std::int64_t least = 0) {
    return rounded(what, 100 * share, "%", least, 100);
  }
  /// The nearest power of two, as its exponent.
  int exponent(std::string_view what, double value, int least, int most);
  /// Weights as percentages that add up to 100. A strict priority has 0.
  PerPriority<int> shares(const SchedulerSettings& scheduler);

  /// The notes stand at its top, each after `comment`, if the syntax has comments.
  [[nodiscard]] Export finish(std::string_view comment) const;

 private:
  std::string text_;
  ImportReport notes_;
};

/// With an underscore for any letter that some device's syntax could take for more than text.
std::string plain_name(std::string name);

}  // namespace sluice

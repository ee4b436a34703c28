// One test of a device, and what comes of it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/units.hpp"

namespace sluice::tester {

enum class Verdict { kPass, kFail, kMeasured, kSkipped };

constexpr const char* verdict_name(Verdict verdict) {
  constexpr std::array kNames{"pass", "fail", "measured", "skipped"};
  return kNames[static_cast<std::size_t>(verdict)];
}

struct Figure {
  std::string name;  ///< it ends in its unit
  std::optional<double> value;
  std::optional<double> at_least;  ///< if it has no value, since it lay beyond what was tried

  template <class Number>
  Figure(std::string figure_name, std::optional<Number> number) : name(std::move(figure_name)) {
    if (number) value = static_cast<double>(*number);
  }
  template <class Number>
  Figure(std::string figure_name, Number number) : Figure(std::move(figure_name), std::optional(number)) {}

  [[nodiscard]] Figure or_at_least(double bound) && {
    if (!value) at_least = bound;
    return std::move(*this);
  }
};

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
};

/// Those of several tests are drawn as one if they have the same title.
struct Curve {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool has_log_x = false;
};

struct Judgement {
  Verdict verdict;
  std::string text;
  std::vector<Figure> figures{};
  std::vector<Curve> curves{};
};

struct Test {
  std::string suite;
  std::string name;
  std::function<Judgement()> run;
};

struct TestResult : Judgement {
  std::string suite;
  std::string name;
  double seconds = 0;  ///< on the wall clock

  [[nodiscard]] std::optional<double> figure(std::string_view wanted) const {
    const auto found = std::ranges::find(figures, wanted, &Figure::name);
    return found != figures.end() ? found->value : std::nullopt;
  }
};

// A step that several tests share ends the test with one of these.

/// The device is at fault.
struct Failed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The tester or its bench cannot do it.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The tester spoiled a trial, as by being held up. Another try may do better.
struct Disturbed : Skipped {
  using Skipped::Skipped;
};

/// No further test can run.
struct BenchFailure : RunError {
  using RunError::RunError;
};

}  // namespace sluice::tester

#include "analysis/expectations.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

std::string in_short(const std::optional<Value>& value) {
  if (!value) return "not measured";
  const auto* const number = value->as<double>();
  if (number == nullptr) return value->text();
  return std::abs(*number) >= 1000 ? fmt::format("{:.0f}", *number) : fmt::format("{:.4g}", *number);
}

std::string wanted_by(const Expectation& expectation) {
  if (expectation.equals) return *expectation.equals;
  if (!expectation.at_most) return fmt::format("at least {}", expectation.at_least.value());
  if (!expectation.at_least) return fmt::format("at most {}", *expectation.at_most);
  return fmt::format("{} to {}", *expectation.at_least, *expectation.at_most);
}

bool meets(const Expectation& expectation, const std::optional<Value>& value) {
  const std::optional<double> number = number_of(value);
  if (expectation.equals)
    return number ? number == number_in(*expectation.equals)
                  : value && same_name(value->text(), *expectation.equals);
  return number && *number >= expectation.at_least.value_or(*number) &&
         *number <= expectation.at_most.value_or(*number);
}

struct JudgedRun {
  Figures figures;
  bool ends_as_expected = false;
};

struct Reading {
  std::optional<Value> value{};
  FigureRange range{};
  bool is_partial = false;  ///< the run was cut off, and `value` is only what it had come to

  Reading(const std::map<std::string, JudgedRun>& runs, const std::string& variant,
          const std::string& figure) {
    const auto run = runs.find(variant);
    if (run == runs.end()) return;
    value = run->second.figures.find(figure);
    const std::optional<double> number = number_of(value);
    range = number && run->second.ends_as_expected
                ? FigureRange{*number, *number}
                : run->second.figures.range(figure).value_or(FigureRange{});
    is_partial = number && !range.is_exact();
  }

  [[nodiscard]] std::string text() const {
    if (!value && range.least > 0)
      return fmt::format("not known, but at least {}", in_short(Value{range.least}));
    return in_short(value) + (is_partial ? " so far" : "");
  }
};

ExpectationResult judge_one(const Expectation& expectation, const std::string& variant,
                            const std::map<std::string, JudgedRun>& runs) {
  Reading reading(runs, variant, expectation.figure);
  std::string measured = fmt::format("{} is {}", expectation.figure, reading.text());
  if (expectation.per_variant || expectation.per_figure) {
    const Reading base(runs, expectation.per_variant.value_or(variant),
                       expectation.per_figure.value_or(expectation.figure));
    const double ratio = number_of(reading.value).value_or(NAN) / number_of(base.value).value_or(NAN);
    reading.value.reset();
    reading.is_partial = std::isfinite(ratio) && (reading.is_partial || base.is_partial);
    if (std::isfinite(ratio)) reading.value.emplace().held = ratio;
    reading.range = {reading.is_partial ? reading.range.least / base.range.most : 0,
                     base.range.least > 0 ? reading.range.most / base.range.least : HUGE_VAL};
    measured += fmt::format(", against {}{}{}: the ratio is {}", base.text(),
                            expectation.per_figure ? " for " + *expectation.per_figure : "",
                            expectation.per_variant ? " in " + *expectation.per_variant : "", reading.text());
  }
  const bool holds_so_far = meets(expectation, reading.value);
  const bool may_change = reading.is_partial && !(meets(expectation, Value{reading.range.least}) &&
                                                  meets(expectation, Value{reading.range.most}));
  return {expectation.claim.value_or(""), variant,
          fmt::format("{} (expected {}){}", measured, wanted_by(expectation),
                      holds_so_far && may_change
                          ? ", but work was left undone; if that is meant, expect the run's status too"
                          : ""),
          number_of(reading.value), holds_so_far && !may_change};
}

}  // namespace

std::vector<ExpectationResult> judge_expectations(std::span<const Expectation> expectations,
                                                  std::span<const RunResult> runs) {
  std::vector<ExpectationResult> results;
  if (expectations.empty()) return results;
  std::map<std::string, JudgedRun> figures;
  for (const RunResult& run : runs) figures.emplace(run.variant, JudgedRun{Figures(run)});
  for (const Expectation& expectation : expectations) {
    if (expectation.figure != "status") continue;
    for (auto& [variant, run] : figures) {
      run.ends_as_expected |=
          variant == expectation.variant.value_or(variant) && meets(expectation, run.figures.find("status"));
    }
  }
  for (const Expectation& expectation : expectations) {
    if (expectation.variant) results.push_back(judge_one(expectation, *expectation.variant, figures));
    for (const RunResult& run : expectation.variant ? std::span<const RunResult>{} : runs)
      results.push_back(judge_one(expectation, run.variant, figures));
  }
  return results;
}

std::string expectations_text(std::span<const ExpectationResult> results) {
  if (results.empty()) return "";
  std::string text =
      fmt::format("\nexpectations: {} of {} hold\n",
                  std::ranges::count(results, true, &ExpectationResult::holds), results.size());
  for (const ExpectationResult& result : results) {
    text += fmt::format("  {:<8}{}{}: {}\n", result.holds ? "ok" : "FAILED",
                        result.claim.empty() ? "" : result.claim + "\n            ", result.variant,
                        result.measured);
  }
  return text;
}

}  // namespace sluice

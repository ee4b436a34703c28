#include "testbed/search/tuning_problem.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/catalogue.hpp"

namespace sluice {
namespace {

/// What the setting at the end of a dotted path accepts, in words.
std::string accepted_by(const std::string& key) {
  std::string best;
  std::size_t longest = 0;
  for (const CatalogueSection& section : catalogue()) {
    const std::size_t name = section.heading.find_first_not_of('[');
    const std::string table = section.heading.substr(name, section.heading.find(']') - name);
    for (const CatalogueRow& row : section.rows) {
      const bool is_listed = section.heading.starts_with("[[") && key.starts_with(table + ".");
      const std::string ending = is_listed ? "." + row.key : fmt::format(".{}.{}", table, row.key);
      if (("." + key).ends_with(ending) && ending.size() > longest)
        std::tie(best, longest) = std::pair(row.accepts, ending.size());
    }
  }
  return best.starts_with("auto, or ") ? best.substr(best.find("or ") + 3) : best;
}

}  // namespace

Knob::Knob(const std::string& text) {
  try {
    const std::size_t equals = text.find('=');
    const std::size_t dots = text.find("..", equals);
    if (dots == std::string::npos)
      throw InputError("expected KEY=LOW..HIGH, such as switch.ecn.kmin=10KB..1MB");
    key_ = trim(text.substr(0, equals));
    const std::string accepts = accepted_by(key_);
    const std::array kinds{"a size", "a time", "a rate", "a whole number", "a number"};
    const auto* const kind =
        std::ranges::find_if(kinds, [&](const char* each) { return accepts.starts_with(each); });
    if (kind == kinds.end())
      throw InputError(
          "this is no setting that holds a size, a time, a rate or a number; `sluice list` shows them");
    unit_ = static_cast<Unit>(kind - kinds.begin());
    const auto parse = [this](const std::string& value) {
      if (unit_ == Unit::kSize) return static_cast<double>(parse_size(value));
      if (unit_ == Unit::kTime) return static_cast<double>(parse_time(value).count());
      return unit_ == Unit::kRate ? parse_rate(value).as_double() : kind::Number{0, 1e15}.parse({value});
    };
    low_ = parse(text.substr(equals + 1, dots - equals - 1));
    high_ = parse(text.substr(dots + 2));
    if (low_ >= high_) throw InputError("the first value must be the lower");
  } catch (const InputError& error) {
    throw InputError(fmt::format("--vary {}: {}", text, error.what()));
  }
}

std::string Knob::assignment(double place) const {
  const double exact = low_ > 0 ? low_ * std::pow(high_ / low_, place) : high_ * place;
  const double value = std::clamp(number_in(fmt::format("{:.3g}", exact)).value(), low_, high_);
  const std::int64_t whole = std::llround(value);
  switch (unit_) {
    case Unit::kSize:
      return fmt::format("{}={}", key_, format_size(whole));
    case Unit::kTime:
      return fmt::format("{}={}", key_, format_time(Time{whole}));
    case Unit::kRate:
      return fmt::format("{}={}", key_, format_rate(Rate::bps(whole)));
    case Unit::kWhole:
      return fmt::format("{}={}", key_, whole);
    case Unit::kNumber:
      break;
  }
  return fmt::format("{}={}", key_, value);
}

std::vector<Knob> Knob::usual_for(const Experiment& experiment) {
  std::vector<Knob> knobs;
  const auto add_if = [&](bool applies, std::initializer_list<const char*> ranges) {
    for (const char* const range : ranges) {
      if (applies) knobs.emplace_back(range);
    }
  };
  const auto any_nic = [&](auto test) {
    return std::ranges::any_of(experiment.jobs, [&](const Job& job) { return test(*job.nics.front()); });
  };
  add_if(any_nic([](const NicProfile& nic) { return nic.heeds_ecn(); }) &&
             experiment.leaf_settings(0).marks_by_red(),
         {"switch.ecn.kmin=5KB..2MB", "switch.ecn.kmax=50KB..16MB", "switch.ecn.pmax=0.01..1"});
  add_if(experiment.leaf_settings(0).buffer.flow_control == FlowControl::kPfc, {"switch.alpha=0.03..4"});
  std::set<std::string> controllers;
  for (const Job& job : experiment.jobs) {
    const NicProfile& nic = *job.nics.front();
    if (!controllers.insert(nic.settings.cc_name()).second) continue;
    for (const std::string& range : nic.algorithm->tunables())
      knobs.emplace_back(fmt::format("cc.{}.{}", nic.settings.cc_name(), range));
  }
  return knobs;
}

Requirement::Requirement(const std::string& written, std::string_view example) : text(written) {
  const std::size_t equals = written.rfind('=');
  const std::optional<double> bound =
      equals != std::string::npos && equals > 0 ? number_in(trim(written.substr(equals + 1))) : std::nullopt;
  if (!bound)
    throw InputError(
        fmt::format("--require {}: expected FIGURE<=NUMBER, FIGURE>=NUMBER or FIGURE=NUMBER, such as '{}'",
                    written, example));
  const char sign = written[equals - 1];
  figure = trim(written.substr(0, sign == '<' || sign == '>' || sign == '=' ? equals - 1 : equals));
  if (sign != '<') least = bound;
  if (sign != '>') most = bound;
}

double Requirement::shortfall(double value) const {
  const double bound = std::clamp(value, least.value_or(-HUGE_VAL), most.value_or(HUGE_VAL));
  return std::log1p(std::abs(value - bound) / std::max(std::abs(bound), 1.0));
}

}  // namespace sluice

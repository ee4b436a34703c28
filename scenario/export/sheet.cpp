#include "scenario/export/sheet.hpp"

#include <cmath>

namespace sluice {

std::int64_t Sheet::rounded(std::string_view what, double value, std::string_view unit, std::int64_t least,
                            std::int64_t most) {
  const std::int64_t whole =
      std::llround(std::clamp(value, static_cast<double>(least), static_cast<double>(most)));
  if (const double change = std::abs(static_cast<double>(whole) - value); change > 1e-6)
    note(fmt::format("rounded {} from {:.7g} to {} {}{}", what, value, whole, unit,
                     change > 0.5 ? ", the device's limit" : ""));
  return whole;
}

int Sheet::exponent(std::string_view what, double value, int least, int most) {
  const int power = std::clamp(static_cast<int>(std::lround(std::log2(value))), least, most);
  if (std::ldexp(1.0, power) != value)
    note(fmt::format("rounded {} from {:g} to {:g}, a power of two", what, value, std::ldexp(1.0, power)));
  return power;
}

PerPriority<int> Sheet::shares(const SchedulerSettings& scheduler) {
  PerPriority<double> exact{};
  double total = 0;
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    if (!contains(mask_of(scheduler.strict), priority))
      total += exact[priority] = scheduler.weights[priority];
  }
  PerPriority<int> whole{};
  if (total == 0) return whole;
  // Each first gets one, since 0 would starve it, and then the percent go one by one to whichever lacks most.
  int left = 100;
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    exact[priority] *= 100 / total;
    left -= whole[priority] = exact[priority] > 0 ? 1 : 0;
  }
  const auto lack_of = [&](Priority priority) { return exact[priority] - whole[priority]; };
  for (; left > 0; --left) ++whole[std::ranges::max(kOwnLanes, {}, lack_of)];
  if (std::abs(lack_of(std::ranges::max(kOwnLanes, {}, lack_of))) > 1e-6)
    note(fmt::format("rounded the weights {} to {} %", fmt::join(scheduler.weights, " "),
                     fmt::join(whole, " ")));
  return whole;
}

Export Sheet::finish(std::string_view comment) const {
  Export result{"", notes_.remarks()};
  for (const std::string& each : result.notes) {
    if (!comment.empty()) result.text += fmt::format("{} {}\n", comment, each);
  }
  result.text += text_;
  return result;
}

std::string plain_name(std::string name) {
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return letter >= 0x80 ||
               (std::isalnum(letter) == 0 &&
                std::string_view("-_./:").find(static_cast<char>(letter)) == std::string_view::npos);
      },
      '_');
  return name;
}

}  // namespace sluice

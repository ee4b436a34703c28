// Quantities, and whatever else is one word of a scenario or a command line.
#include "core/quantity.hpp"
#include "engine/live/ports/device_spec.hpp"
#include "testbed/search/grid.hpp"
#include "testbed/search/tuning_problem.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice::fuzz {
namespace {

template <class Parse, class Print>
void require_round_trip(const std::string& text, Parse parse, Print print) {
  std::optional<decltype(parse(text))> value;
  unless_refused([&] { value = parse(text); });
  if (value) require(parse(print(*value)) == *value, "printing changes the value of " + text);
}

}  // namespace

void feed_quantities(std::string_view input) {
  const std::string text(input);
  require_round_trip(text, parse_time, format_time);
  require_round_trip(text, parse_size, format_size);
  require_round_trip(text, parse_rate, format_rate);
  require_round_trip(
      text, [](const std::string& hosts) { return kind::HostList::parse({hosts}); },
      [](const std::vector<HostId>& hosts) { return kind::HostList::print(hosts).text(); });
  unless_refused([&] { (void)kind::Integer{-5, 1'000'000}.parse({text}); });
  unless_refused([&] { (void)kind::kProbability.parse({text}); });
  unless_refused([&] { (void)parse_assignment(text); });
  unless_refused([&] { (void)DeviceSpec(text, 4200).option("socket"); });
  unless_refused([&] { (void)Knob(text).assignment(0.3); });
  unless_refused([&] { (void)Requirement(text).shortfall(1); });
  unless_refused([&] {
    Grid grid;
    grid.add_axis(text);
    (void)grid.assignments_at(grid.size() - 1);
  });
}

}  // namespace sluice::fuzz

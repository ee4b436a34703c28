#include "scenario/nic_profile.hpp"

#include <fmt/format.h>

#include "cc/registry.hpp"

namespace sluice {
namespace {

/// Mistakes in the settings of an algorithm that is not chosen are reported too.
template <class Make>
auto read_algorithm(const std::vector<Section>& layers, const std::string& table,
                    const std::vector<std::string>& names, const std::string& wanted, Make make) {
  for (const Section& layer : layers) layer.child(table).read({}, names);
  decltype(make(wanted)) chosen;
  for (const std::string& name : names) {
    auto algorithm = make(name);
    for (const Section& layer : layers) layer.child(table).child(name).read_into(*algorithm);
    if (name == wanted) chosen = std::move(algorithm);
  }
  return chosen;
}

std::string title_of(const std::string& name, Algorithm& algorithm) {
  Settings settings;
  algorithm.declare(settings);
  const auto flavour = std::ranges::find(settings.all(), "flavour", &Setting::key);
  const std::optional<Value> value = flavour == settings.all().end() ? std::nullopt : flavour->write();
  return value ? fmt::format("{} ({})", name, value->text()) : name;
}

/// Stands in for a controller that picks its own paths.
class ControllersPaths final : public PathAlgorithm {
 public:
  [[nodiscard]] std::unique_ptr<PathChooser> start_flow(const PathContext& /*context*/) const override {
    return nullptr;
  }
  [[nodiscard]] PathNeeds needs() const override { return {.feedback = true}; }
};

}  // namespace

std::shared_ptr<const NicProfile> read_nic_profile(const std::vector<Section>& layers, bool is_on_credits,
                                                   double oversubscription) {
  NicProfile profile;
  profile.settings.is_on_credits = is_on_credits;
  for (const Section& layer : layers) layer.child("nic").read_into(profile.settings);
  std::unique_ptr<Algorithm> algorithm =
      read_algorithm(layers, "cc", algorithm_names(), profile.settings.cc_name(), make_algorithm);
  profile.cc_title = title_of(profile.settings.cc_name(), *algorithm);
  profile.algorithm = std::move(algorithm);
  profile.paths = read_algorithm(layers, "paths", path_algorithm_names(), profile.settings.paths_name(),
                                 make_path_algorithm);
  profile.receiver = {profile.settings.receiver,
                      read_algorithm(layers, "receiver", receiver_algorithm_names(),
                                     profile.settings.receiver, make_receiver_algorithm)};
  const Needs needs = profile.algorithm->needs();
  profile.settings.telemetry = {needs.telemetry ? TelemetryShape::kUsualHops : 0, needs.tags};
  profile.heeds_marks = needs.marks || (needs.marks_if_oversubscribed && oversubscription > 1);
  if (needs.picks_paths && !profile.settings.paths) {
    profile.controller_picks_paths = true;
    profile.settings.paths = profile.settings.cc_name();
    profile.paths = std::make_shared<const ControllersPaths>();
  }
  return std::make_shared<const NicProfile>(std::move(profile));
}

}  // namespace sluice

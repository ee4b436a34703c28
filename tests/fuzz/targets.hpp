// What libFuzzer feeds. A target may refuse its input with an InputError; any other exception is a finding.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sluice::fuzz {

void feed_switch(std::string_view input);
void feed_neighbours(std::string_view input);
void feed_nic(std::string_view input);
void feed_quantities(std::string_view input);
void feed_scenarios(std::string_view input);
void feed_importers(std::string_view input);
void feed_traces(std::string_view input);
void feed_captures(std::string_view input);
void feed_control(std::string_view input);

/// By the name of their folder in tests/fuzz/corpus.
inline std::map<std::string, void (*)(std::string_view)> targets() {
  return {{"switch", feed_switch},         {"nic", feed_nic},
          {"quantities", feed_quantities}, {"scenarios", feed_scenarios},
          {"importers", feed_importers},   {"traces", feed_traces},
          {"captures", feed_captures},     {"control", feed_control},
          {"neighbours", feed_neighbours}};
}

}  // namespace sluice::fuzz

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
void feed_captures(std::string_view input);
void feed_control(std::string_view input);

/// By the name of their folder in tests/fuzz/corpus.
using Targets = std::map<std::string, void (*)(std::string_view)>;

Targets reader_targets();

inline Targets targets() {
  Targets all{{"switch", feed_switch},        {"nic", feed_nic},           {"quantities", feed_quantities},
              {"scenarios", feed_scenarios},  {"captures", feed_captures}, {"control", feed_control},
              {"neighbours", feed_neighbours}};
  all.merge(reader_targets());
  return all;
}

}  // namespace sluice::fuzz

#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "model/experiment.hpp"

namespace sluice::flow {

/// The flow engine has met something that it would get wrong by multiples.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// In words, the first such thing that the settings alone show.
std::optional<std::string> obstacle_in(const Experiment& experiment);

}  // namespace sluice::flow

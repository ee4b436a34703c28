#pragma once

#include "model/automatic/expected_load.hpp"

namespace sluice {

/// How long the packets of one priority can wait, on each path that its jobs take. The experiment must have
/// its port scales.
PathTable path_table(const Experiment& experiment, PathStages& stages, ExpectedLoad& load, Priority lane);

}  // namespace sluice

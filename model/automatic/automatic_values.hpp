#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// Works out what follows from the jobs and the fabric together: the buffers, each port's scale, when loss
/// can begin, and each job's paths and planes. A job shapes only the ports that its flows may cross.
void set_automatic_values(Experiment& experiment);

}  // namespace sluice

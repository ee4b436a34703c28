// Ways to spread flows better over parallel links.
#pragma once

#include "analysis/findings/evidence.hpp"

namespace sluice {

/// `flows` crowd one link, which is busy `excess` times as long as need be.
std::vector<Advice> advice_on_collision(const Evidence& evidence, const Flows& flows, double excess);

/// Only the switch that chooses among the links can steer by its own queues.
std::vector<Advice> advice_on_slow_link(const Evidence& evidence, const Flows& flows,
                                        bool chooser_sees_queue);

/// What makes every job that goes back N accept reordering.
std::vector<std::string> accepting_reordering(const Evidence& evidence);

}  // namespace sluice

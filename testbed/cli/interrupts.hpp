#pragma once

namespace sluice {

/// From now on, the first SIGINT or SIGTERM ends the run and keeps its results. Another, a second or
/// more later, ends the process.
void catch_interrupts();
bool was_interrupted();

}  // namespace sluice

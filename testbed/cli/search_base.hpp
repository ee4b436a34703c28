#pragma once

#include <filesystem>

#include "engine/packet/lcores/eal.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/load.hpp"
#include "testbed/search/child_runs.hpp"

namespace sluice {

/// From now on, a signal stops the search. Throws InputError.
inline SearchBase start_search(const SearchArguments& arguments) {
  (void)read_document(arguments.scenario);
  if (!std::filesystem::is_regular_file(arguments.scenario))
    throw InputError(arguments.scenario + ": every run reads it anew, so it must be a file");
  catch_interrupts();
  return {"/proc/self/exe",   arguments.scenario, arguments.assignments,
          arguments.variants, arguments.plugins,  arguments.jobs.value_or(usable_cpus().size()),
          was_interrupted};
}

}  // namespace sluice

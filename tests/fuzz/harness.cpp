#include "tests/fuzz/harness.hpp"

#include <cstdlib>
#include <fstream>

#include "analysis/report/comparison_table.hpp"
#include "engine/packet/virtual_engine.hpp"
#include "testbed/load.hpp"
#include "tests/support/runs.hpp"

namespace sluice::fuzz {

Scenario load_small(std::string_view toml, const std::vector<std::string>& assignments) {
  return load(parse_document(toml, scratch_folder() / "s.toml"), assignments, {}, {.memory = 2 * kMiB});
}

void run_briefly(const Experiment& experiment) {
  if (experiment.jobs.empty() || experiment.topology.host_count() > 32) return;
  int frames_left = 3000;
  VirtualEngine engine({.tap = [&](LinkEnd, Time, const Frame&) {
    if (--frames_left < 0) throw RunError("that is enough");
    return true;
  }});
  struct : Observer {
    int judgements_left = 20;
    bool wants_to_stop() override { return --judgements_left <= 0; }
  } impatient;
  const RunResult result = analyse(experiment, engine.run(experiment, {}, impatient));
  require(!test::all_figures(result).empty() && !comparison_table({&result, 1}).empty(), "no results");
}

const std::filesystem::path& scratch_folder() {
  struct Folder {
    std::filesystem::path path;

    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "sluice-fuzz-XXXXXX";
      require(mkdtemp(name.data()) != nullptr, "cannot make " + name);
      path = name;
    }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
  };
  static const Folder folder;
  return folder.path;
}

std::string scratch_file(const std::string& name, std::string_view content) {
  const std::filesystem::path path = scratch_folder() / name;
  std::filesystem::remove(path);  // truncating would make ext4 write the old content out
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

}  // namespace sluice::fuzz

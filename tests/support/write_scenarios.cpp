// Writes the property tests' scenarios as files, for scripts/compare_builds.py.
#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/everyday_scenario.hpp"
#include "tests/support/random_scenario.hpp"

namespace {

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << text;
  file.close();
}

/// The generators take turns in the order of the names, so that the first few files hold both kinds.
void write_scenarios(std::uint64_t count, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::uint64_t seed = index / 2 + 1;
    if (index % 2 == 0) {
      write_file(folder / fmt::format("{:04}-everyday.toml", seed),
                 sluice::test::everyday_scenario(seed).toml);
    } else {
      write_file(folder / fmt::format("{:04}-random.toml", seed), sluice::test::random_scenario(seed).toml);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string count = argc == 3 ? argv[1] : "";
  if (count.empty() || count.find_first_not_of("0123456789") != std::string::npos) {
    fmt::print(stderr, "usage: write-scenarios COUNT FOLDER\n");
    return 2;
  }
  try {
    write_scenarios(std::stoull(count), argv[2]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "write-scenarios: {}\n", error.what());
    return 1;
  }
  return 0;
}

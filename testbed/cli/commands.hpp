// One function for each command. Each returns the exit status, or throws InputError or RunError.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

inline constexpr int kExitFinished = 0;
inline constexpr int kExitUnfinished = 1;
inline constexpr int kExitBadInput = 2;

struct ScenarioArguments {
  std::string scenario;
  std::vector<std::string> assignments;
  std::vector<std::string> variants;
  std::optional<std::string> out;
  bool json = false;
};

struct RunArguments : ScenarioArguments {
  bool live = false;
  std::optional<std::string> dilate;
};

int run_command(const RunArguments& arguments);

struct BenchArguments : ScenarioArguments {
  std::optional<std::string> hosts;
  std::vector<std::string> eal_arguments;
};

int switch_command(const BenchArguments& arguments);
int gen_command(const BenchArguments& arguments);

struct ListArguments {
  bool markdown = false;
};

int list_command(const ListArguments& arguments);

}  // namespace sluice

// One function for each command. Each returns the exit status, or throws InputError or RunError.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

inline constexpr int kExitFinished = 0;
inline constexpr int kExitUnfinished = 1;
inline constexpr int kExitBadInput = 2;

struct RunArguments {
  std::string scenario;
  std::vector<std::string> assignments;
  std::vector<std::string> variants;
  bool live = false;
  std::optional<std::string> dilate;
  std::optional<std::string> out;
  bool json = false;
};

int run_command(const RunArguments& arguments);

struct ListArguments {
  bool markdown = false;
};

int list_command(const ListArguments& arguments);

}  // namespace sluice

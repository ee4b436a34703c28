// The folder lessons/, which scripts/embed.py builds in.
#pragma once

#include <string_view>
#include <vector>

namespace sluice {

struct Lesson {
  std::string_view name;
  std::string_view scenario;
  std::string_view page;
};

/// In the order of the course.
std::vector<Lesson> lessons();

}  // namespace sluice

#include "core/text_file.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "core/error.hpp"

namespace sluice {

std::string read_text_file(const std::string& path, Bytes largest) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 65536> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (std::ssize(text) > largest)
      throw InputError(fmt::format("{}: it can be at most {} MiB", path, largest / kMiB));
  }
  if (!file.eof())
    throw InputError(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
  return text;
}

}  // namespace sluice

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <iterator>
#include <vector>

namespace sluice {

/// For frames that are made too seldom for their speed to matter.
template <class Header>
void append_header(std::vector<std::uint8_t>& frame, const Header& header) {
  std::ranges::copy(std::bit_cast<std::array<std::uint8_t, sizeof header>>(header),
                    std::back_inserter(frame));
}

}  // namespace sluice

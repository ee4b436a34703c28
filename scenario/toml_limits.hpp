#pragma once

#include <string>
#include <string_view>

namespace sluice {

inline constexpr int kDeepestNesting = 16;

/// toml++ recurses over a dotted key, and takes 200 B for each value, so both need a bound before it starts.
/// Throws InputError, which begins with `origin`.
void require_modest_toml(std::string_view text, const std::string& origin);

}  // namespace sluice

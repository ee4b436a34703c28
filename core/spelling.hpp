// Matching the names that users type.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sluice {

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);

/// Equal but for letter case, hyphens, underscores and spaces: "All_Reduce" is "all-reduce".
bool same_name(std::string_view left, std::string_view right);

/// The candidate that `word` is most likely a slip for, or "" if none is close.
std::string closest_name(std::string_view word, std::span<const std::string> candidates);

/// The end of an error message about `word`: "did you mean ...?", or else a short list of the candidates.
std::string suggest(std::string_view word, std::span<const std::string> candidates);

}  // namespace sluice

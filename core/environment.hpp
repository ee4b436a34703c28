#pragma once

#include <cstdlib>
#include <optional>

#include "core/text_file.hpp"

namespace sluice {

/// Nothing unless the variable holds a whole number from 0.
inline std::optional<std::size_t> count_in_environment(const char* variable) {
  const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing changes it
  const std::int64_t count = text != nullptr ? integer_in(text).value_or(-1) : -1;
  return count >= 0 ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

}  // namespace sluice

#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/error.hpp"

namespace sluice {

/// Copying or printing JSON recurses, so its depth needs a bound. Throws InputError.
inline nlohmann::json parse_shallow_json(std::string_view text) {
  constexpr int kDeepest = 16;
  // The library's callback could count this, but takes quadratic time over an object's members.
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kDeepest)
      throw InputError("it nests more than " + std::to_string(kDeepest) + " deep");
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw InputError("this is not valid JSON: " + std::string(what.substr(what.find("] ") + 2, 160)));
  }
}

}  // namespace sluice

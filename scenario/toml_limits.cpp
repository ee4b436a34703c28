#include "scenario/toml_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"

namespace sluice {
namespace {

/// Of the string or comment that `text` begins with.
std::size_t length_of_prose(std::string_view text) {
  const char opening = text.front();
  if (opening == '#') return std::min(text.find('\n'), text.size());
  const std::string quotes(text.starts_with(std::string(3, opening)) ? 3 : 1, opening);
  std::size_t at = quotes.size();
  while (at < text.size() && !text.substr(at).starts_with(quotes))
    at += text[at] == '\\' && opening == '"' ? 2 : 1;
  // A string of several lines may itself end in quotation marks.
  return std::min(quotes.size() == 1 ? at + 1 : text.find_first_not_of(opening, at), text.size());
}

}  // namespace

void require_modest_toml(std::string_view text, const std::string& origin) {
  constexpr std::size_t kMostValues = 10'000'000;
  std::size_t values = 0;
  int dots = 0;
  int brackets = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#' || letter == '"' || letter == '\'') at += length_of_prose(text.substr(at)) - 1;
    if (letter == ',' || letter == '=' || letter == '\n') dots = 0;
    if (letter == ']' || letter == '}') --brackets;
    const bool opens = letter == '[' || letter == '{';
    if (opens || letter == ',' || letter == '=' || letter == '.') ++values;
    if (values > kMostValues)
      throw InputError(
          fmt::format("{}: it can hold at most {} values; a longer list of flows can be a CSV trace", origin,
                      kMostValues));
    if ((letter == '.' && ++dots > kDeepestNesting) || (opens && ++brackets > kDeepestNesting))
      throw InputError(fmt::format("{}: tables and lists can nest at most {} deep", origin, kDeepestNesting));
  }
}

}  // namespace sluice

#pragma once

#include <boost/algorithm/string/replace.hpp>

#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {

/// In lower case. A collector that keeps each line in a string of JSON escapes its tabs and its end.
inline void for_each_log_line(std::string_view text, const std::string& path,
                              const std::function<void(std::string_view line, std::size_t number)>& visit) {
  for_each_line(
      boost::replace_all_copy(lower_case(text), "\\t", " "), path,
      [&](std::string_view line, std::size_t number) { visit(line.substr(0, line.find("\\n\"")), number); });
}

}  // namespace sluice

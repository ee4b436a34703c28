// Tables as people save them: with commas, semicolons, tabs or spaces, quoted or not.
#pragma once

#include "core/text_file.hpp"

namespace sluice {

struct TableRow {
  std::string_view text;
  std::size_t line = 0;
  std::vector<std::string_view> cells;  ///< trimmed, and without empty ones at the end
  bool has_decimal_commas = false;      ///< commas do not part its cells

  /// With any decimal comma as a point. Throws InputError if the comma may as well mark thousands.
  [[nodiscard]] std::string plain(std::size_t cell) const;
  /// A percent sign after it is passed over.
  [[nodiscard]] std::optional<double> number(std::size_t cell) const;
};

/// Leaves out blank rows, and those that start with #. An InputError from `visit` gets the row's place.
void for_each_row(const std::string& path, const std::function<void(const TableRow&)>& visit);

}  // namespace sluice

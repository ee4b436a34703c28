// Tables as people save them: with commas, semicolons, tabs or spaces, quoted or not. A quoted cell may run
// over lines.
#pragma once

#include "core/text_file.hpp"

namespace sluice {

struct TableColumn {
  std::size_t index;
  std::string unit;  ///< for bare numbers
};

struct TableRow {
  std::string_view text;
  std::size_t line = 0;
  std::vector<std::string_view> cells;  ///< trimmed, and without empty ones at the end
  bool has_decimal_commas = false;      ///< commas do not part its cells
  bool is_comment = false;              ///< it had a # in front, as a heading may

  /// With any decimal comma as a point. Throws InputError if the comma may as well mark thousands.
  [[nodiscard]] std::string plain(std::size_t cell) const;
  /// A percent sign after it is passed over.
  [[nodiscard]] std::optional<double> number(std::size_t cell) const;

  /// Of a header. A heading is one of the names, the earlier the better, and perhaps one of the units:
  /// "start_us", "Size (KB)". Both are given in lower case.
  [[nodiscard]] std::optional<TableColumn> find_column(
      std::initializer_list<std::string_view> names,
      std::initializer_list<std::string_view> units = {}) const;
  /// Throws InputError if their unit is not one of bytes.
  [[nodiscard]] std::optional<TableColumn> find_sizes() const;
  /// One that a title names, as in "Flow size (KB)", and not as part of a figure. It throws likewise.
  [[nodiscard]] std::optional<std::string> size_unit_in_title() const;
};

/// Leaves out blank rows. An InputError from `visit` gets the row's place.
void for_each_row(const std::string& path, const std::function<void(const TableRow&)>& visit);

}  // namespace sluice

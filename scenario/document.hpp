// A scenario as written: a tree of values, each of which remembers where it came from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/value.hpp"

namespace sluice {

struct Entry {
  std::string key{};
  std::string origin{};          ///< "file:line", or the --set that gave it
  std::optional<Value> value{};  ///< or else it is a table
  std::vector<Entry> children{};
  bool is_list = false;  ///< written as [[key]]; its children's keys are "0", "1", ...

  [[nodiscard]] const Entry* find(std::string_view child) const;
  [[nodiscard]] Entry* find(std::string_view child);
  [[nodiscard]] bool is_from_command_line() const { return origin.starts_with("--set "); }
  std::optional<Entry> take(std::string_view child);

  /// Lays `overlay` over this. Tables merge key by key, values are replaced, and numbered lists are appended
  /// to.
  void merge(const Entry& overlay);
  /// Each in turn, in a time that grows with their sizes and not with their number times this one's.
  void merge_all(std::span<const Entry* const> overlays);
};

/// These throw InputError.
Entry parse_document(std::string_view text, const std::string& file_name);
Entry read_document(const std::string& path);
/// "a.b=value" as a document. A value that is not TOML is taken as text.
Entry parse_assignment(const std::string& assignment, const std::string& flag = "--set");

}  // namespace sluice

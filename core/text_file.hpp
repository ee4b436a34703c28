// Reading files as people save them.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// All of it, from a file or a pipe. Throws InputError.
std::string read_bytes(const std::string& path, Bytes largest);

/// The same, and unpacked if it is compressed with xz.
std::string read_unpacked(const std::string& path, Bytes largest);

/// The same as UTF-8 without a byte-order mark. It converts UTF-16 that has one, and refuses what is not
/// text.
std::string read_utf8(const std::string& path, Bytes largest);

/// The same without what a terminal or a web page adds: colours are gone, spaces are plain, and lines end in
/// LF.
std::string read_plain_text(const std::string& path, Bytes largest);

/// Lines count from 1. An InputError from `visit` gets the path and the line in front.
void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view line, std::size_t number)>& visit);

/// Replaces `words` by the runs of letters that are not among `separators`.
void split_words(std::string_view text, std::string_view separators, std::vector<std::string_view>& words);

/// Nothing unless all of the text is one finite number.
std::optional<double> number_in(std::string_view text);
std::optional<std::int64_t> integer_in(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
inline bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// For an error message: quoted, escaped and cut short.
std::string excerpt(std::string_view text);

}  // namespace sluice

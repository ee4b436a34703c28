#include "testbed/import/word_file.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <sstream>

#include "core/error.hpp"
#include "core/text_file.hpp"
#include "core/value.hpp"

namespace sluice {

WordFile::WordFile(std::string path, bool has_comments) : path_(std::move(path)) {
  std::string text = read_text_file(path_, 256 * kMiB);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    throw InputError(path_ + ": this is not plain text; if it is UTF-16, save it as UTF-8");
  std::istringstream lines(text);
  std::size_t number = 0;
  // A file from an old Mac has no line feeds.
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  for (std::string line; std::getline(lines, line, line_end);) {
    ++number;
    std::istringstream words(has_comments ? line.substr(0, line.find('#')) : line);
    for (std::string word; words >> word;) words_.push_back({std::move(word), number});
  }
}

std::size_t WordFile::words_on_next_line() const {
  std::size_t end = next_;
  while (end < words_.size() && words_[end].line == words_[next_].line) ++end;
  return end - next_;
}

const std::string& WordFile::word(std::string_view what) {
  if (at_end()) fail(fmt::format("the file ends where {} should be", what));
  return words_[next_++].text;
}

double WordFile::number(std::string_view what, double least, double most) {
  const std::string& text = word(what);
  double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && rest == text.data() + text.size() && value >= least && value <= most)
    return value;
  fail(fmt::format("expected {}, from {} to {}, but found {}", what, least, most,
                   Value{text.substr(0, 40)}.literal()));
}

std::int64_t WordFile::integer(std::string_view what, std::int64_t least, std::int64_t most) {
  const double value = number(what, static_cast<double>(least), static_cast<double>(most));
  if (value != std::floor(value))
    fail(fmt::format("expected a whole number for {}, but found {}", what, value));
  return static_cast<std::int64_t>(value);
}

void WordFile::fail_at(std::size_t line, const std::string& problem) const {
  throw InputError(fmt::format("{}:{}: {}", path_, line, problem));
}

}  // namespace sluice

#include "scenario/import/word_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/text_file.hpp"

namespace sluice {

WordFile::WordFile(std::string path, bool has_comments)
    : path_(std::move(path)), text_(read_plain_text(path_, 256 * kMiB)) {
  constexpr std::size_t kMostWords = 16'000'000;
  std::vector<std::string_view> words;
  for_each_line(text_, path_, [&](std::string_view line, std::size_t number) {
    split_words(has_comments ? line.substr(0, line.find('#')) : line, " \t\f\v", words);
    if (words_.size() + words.size() > kMostWords)
      throw InputError(fmt::format("a file can have at most {} words", kMostWords));
    for (const std::string_view word : words) words_.push_back({word, number});
  });
}

std::size_t WordFile::words_on_next_line() const {
  std::size_t end = next_;
  while (end < words_.size() && words_[end].line == words_[next_].line) ++end;
  return end - next_;
}

std::size_t WordFile::numbers_on_next_line() const {
  std::size_t end = next_;
  while (end < words_.size() && words_[end].line == words_[next_].line && number_in(words_[end].text)) ++end;
  return end - next_;
}

std::string WordFile::word(std::string_view what) {
  if (at_end()) fail(fmt::format("the file ends where {} should be", what));
  return std::string(words_[next_++].text);
}

double WordFile::number(std::string_view what, double least, double most) {
  const std::string text = word(what);
  const std::optional<double> value = number_in(text);
  if (value && *value >= least && *value <= most) return *value;
  fail(fmt::format("expected {}, from {} to {}, but found {}", what, least, most, excerpt(text)));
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

#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "core/import_report.hpp"
#include "core/units.hpp"

namespace sluice {

/// A text file as words that know their lines.
class WordFile {
 public:
  /// `#` starts a comment if `has_comments`. Throws InputError, as do all that read.
  WordFile(std::string path, bool has_comments);
  WordFile(const WordFile&) = delete;
  WordFile& operator=(const WordFile&) = delete;
  ~WordFile() = default;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool at_end() const { return next_ == words_.size(); }
  /// How many words are left on the next word's line.
  [[nodiscard]] std::size_t words_on_next_line() const;
  /// Of those, how many numbers come first.
  [[nodiscard]] std::size_t numbers_on_next_line() const;
  void skip_rest_of_line() {
    while (line_goes_on()) ++next_;
  }
  void rewind() { next_ = 0; }
  [[nodiscard]] bool line_goes_on() const {
    return !at_end() && next_ > 0 && words_[next_].line == words_[next_ - 1].line;
  }
  [[nodiscard]] std::string_view peek() const { return at_end() ? "" : words_[next_].text; }
  /// Of the word that was read last.
  [[nodiscard]] std::size_t line() const { return next_ > 0 ? words_[next_ - 1].line : 1; }

  /// The same, for a report.
  [[nodiscard]] ImportReport::Place here() const {
    return [this] { return path_ + ":" + std::to_string(line()); };
  }

  // `what` names the value in an error.
  std::string word(std::string_view what);
  std::int64_t integer(std::string_view what, std::int64_t least, std::int64_t most);
  double number(std::string_view what, double least, double most);

  [[noreturn]] void fail(const std::string& problem) const { fail_at(line(), problem); }
  [[noreturn]] void fail_at(std::size_t line, const std::string& problem) const;

 private:
  struct Word {
    std::string_view text;
    std::size_t line;
  };

  std::string path_;
  std::string text_;
  std::deque<Word> words_;
  std::size_t next_ = 0;
};

}  // namespace sluice

#include "core/text_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>

#include "core/error.hpp"
#include "core/value.hpp"

namespace sluice {
namespace {

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number value{};
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && rest == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string read_text_file(const std::string& path, Bytes largest) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 65536> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (std::ssize(text) > largest)
      throw InputError(fmt::format("{}: it can be at most {} MiB", path, largest / kMiB));
  }
  if (!file.eof())
    throw InputError(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
  return text;
}

std::string read_plain_text(const std::string& path, Bytes largest) {
  std::string text = read_text_file(path, largest);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // Further on, zeros are more likely the hole that a crash leaves in a log.
  if (std::string_view(text).substr(0, 256).find('\0') != std::string_view::npos)
    throw InputError(path + ": this is not plain text; if it is UTF-16, save it as UTF-8");
  return text;
}

void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view line, std::size_t number)>& visit) {
  // A file from an old Mac has no line feeds.
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::size_t number = 0;
  try {
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find(line_end));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (line.ends_with('\r')) line.remove_suffix(1);
      visit(line, ++number);
    }
  } catch (const SettingError&) {
    throw;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", path, number, error.what()));
  }
}

void split_words(std::string_view text, std::string_view separators, std::vector<std::string_view>& words) {
  words.clear();
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && std::ranges::count(separators, text[at]) == 0) continue;
    if (at > start) words.push_back(text.substr(start, at - start));
    start = at + 1;
  }
}

std::optional<double> number_in(std::string_view text) {
  const std::optional<double> number = whole_text_as<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> integer_in(std::string_view text) { return whole_text_as<std::int64_t>(text); }

std::string excerpt(std::string_view text) { return Value{std::string(text.substr(0, 60))}.literal(); }

}  // namespace sluice

#include "core/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <memory>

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

std::string from_utf16(std::string bytes, const std::string& path) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0)
    throw InputError(
        fmt::format("{}: byte {}: the UTF-16 text is truncated or damaged", path, bytes.size() - unread));
  text.resize(text.size() - room);
  return text;
}

void for_each_xz_block(const std::string& packed, const std::string& path,
                       const std::function<void(std::string_view)>& visit) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> closer(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, 256 * kMiB, LZMA_CONCATENATED);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string block(64 * kKiB, '\0');
  while (status == LZMA_OK) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(block.data());
    stream.avail_out = block.size();
    status = lzma_code(&stream, LZMA_FINISH);
    visit({block.data(), block.size() - stream.avail_out});
  }
  if (status != LZMA_STREAM_END)
    throw InputError(fmt::format("{}: byte {}: the xz data is truncated or damaged", path, stream.total_in));
}

/// It measures first, so that a small file cannot take gigabytes on its way to being refused.
std::string unpack_xz(const std::string& packed, const std::string& path, Bytes largest) {
  std::size_t size = 0;
  for_each_xz_block(packed, path, [&](std::string_view block) {
    if (std::cmp_greater(size += block.size(), largest))
      throw InputError(fmt::format("{}: unpacked, it can be at most {} MiB", path, largest / kMiB));
  });
  std::string bytes;
  bytes.reserve(size);
  for_each_xz_block(packed, path, [&](std::string_view block) { bytes += block; });
  return bytes;
}

}  // namespace

std::string read_bytes(const std::string& path, Bytes largest) {
  const auto require_room = [&](std::size_t size) {
    if (std::cmp_greater(size, largest))
      throw InputError(fmt::format("{}: it can be at most {} MiB", path, largest / kMiB));
  };
  std::string bytes;
  std::error_code has_no_size;  // as a pipe
  if (const std::size_t size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
    require_room(size);
    bytes.reserve(size);
  }
  std::ifstream file(path, std::ios::binary);
  std::array<char, 8192> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    const auto count = static_cast<std::size_t>(file.gcount());
    require_room(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (!file.eof())
    throw InputError(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
  return bytes;
}

std::string read_unpacked(const std::string& path, Bytes largest) {
  std::string bytes = read_bytes(path, largest);
  if (bytes.starts_with("\x1F\x8B"))
    throw InputError(path + ": this is compressed with gzip; unpack it, or use xz");
  if (bytes.starts_with("\xFD"
                        "7zXZ"))
    return unpack_xz(bytes, path, largest);
  return bytes;
}

std::string read_utf8(const std::string& path, Bytes largest) {
  std::string text = read_unpacked(path, largest);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(std::move(text), path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("version https://git-lfs"))
    throw InputError(path + ": this is only Git LFS's pointer to the file; run git lfs pull");
  // Further on, zeros are more likely the hole that a crash leaves in a log.
  if (std::string_view(text).substr(0, 256).find('\0') != std::string_view::npos)
    throw InputError(path +
                     ": this is not text in UTF-8, nor in UTF-16 with a byte-order mark; save it as UTF-8");
  return text;
}

std::string read_plain_text(const std::string& path, Bytes largest) {
  std::string text = read_utf8(path, largest);
  std::size_t kept = std::min({text.find('\x1B'), text.find('\r'), text.find("\u00A0"), text.size()});
  for (std::string_view rest = std::string_view(text).substr(kept); !rest.empty();) {
    if (rest.starts_with("\x1B[")) {  // as ECMA-48 has it: parameters, and then one letter
      rest.remove_prefix(std::min(rest.find_first_not_of("0123456789;:?", 2), rest.size() - 1) + 1);
    } else if (rest.starts_with("\r\n") || rest.starts_with("\u00A0")) {
      text[kept++] = rest.front() == '\r' ? '\n' : ' ';
      rest.remove_prefix(2);
    } else {
      text[kept++] = rest.front() == '\r' ? '\n' : rest.front();
      rest.remove_prefix(1);
    }
  }
  text.resize(kept);
  return text;
}

void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view line, std::size_t number)>& visit) {
  constexpr Bytes kLongestLine = 16 * kMiB;
  std::size_t number = 0;
  placing_errors([&] { return fmt::format("{}:{}", path, number); },
                 [&] {
                   while (!text.empty()) {
                     const std::string_view line = text.substr(0, text.find('\n'));
                     text.remove_prefix(std::min(line.size() + 1, text.size()));
                     ++number;
                     if (std::ssize(line) > kLongestLine) throw InputError("a line can be at most 16 MiB");
                     visit(line, number);
                   }
                 });
}

void split_words(std::string_view text, std::string_view separators, std::vector<std::string_view>& words) {
  words.clear();
  std::array<bool, 256> separates{};
  for (const char letter : separators) separates[static_cast<unsigned char>(letter)] = true;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && !separates[static_cast<unsigned char>(text[at])]) continue;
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

#include "scenario/import/nccl_tests_log.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {

NcclTestsLog NcclTestsLog::read(const std::string& path) {
  constexpr std::size_t kFigures = 8;  // time, algbw, busbw and errors, out of place and then in place
  NcclTestsLog log;
  std::vector<std::string_view> words;
  for_each_line(
      lower_case(read_plain_text(path, kGiB)), path, [&](std::string_view line, std::size_t /*number*/) {
        split_words(line, " \t;,", words);
        // srun --label and mpirun --tag-output put the rank in front.
        if (!words.empty() && words.front().ends_with(':')) words.erase(words.begin());
        if (words.size() > 3 && words[0] == "#" && words[1] == "rank")
          log.ranks = std::max(log.ranks,
                               static_cast<std::size_t>(
                                   std::clamp<std::int64_t>(integer_in(words[2]).value_or(0), 0, kGiB) + 1));
        const std::optional<Bytes> size = words.size() > 2 ? integer_in(words[0]) : std::nullopt;
        if (!size || !integer_in(words[1]) || number_in(words[2])) return;

        // Between the type and the figures come the redop and the root, in some versions and for some
        // collectives.
        const bool is_whole = words.size() >= 3 + kFigures && words.size() <= 5 + kFigures;
        const std::optional<double> time =
            is_whole ? number_in(words[words.size() - kFigures]) : std::nullopt;
        const std::optional<double> busbw =
            is_whole ? number_in(words[words.size() - kFigures + 2]) : std::nullopt;
        const bool has_decimals = is_whole && words[words.size() - 2].find('.') != std::string_view::npos &&
                                  words[words.size() - kFigures + 2].find('.') != std::string_view::npos &&
                                  words[words.size() - kFigures + 1].find('.') != std::string_view::npos;
        if (!time || !busbw || !has_decimals || *time <= 0) return static_cast<void>(++log.torn_rows);
        if (*size > 0) log.rows.try_emplace(*size, Row{*time, *busbw});
      });
  if (log.rows.empty())
    throw InputError(
        path + ": it has no whole rows of an nccl-tests table (size, count, type, ..., time, algbw, busbw)");
  return log;
}

}  // namespace sluice

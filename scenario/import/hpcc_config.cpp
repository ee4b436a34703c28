#include "scenario/import/hpcc_config.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "core/error.hpp"
#include "core/text_file.hpp"
#include "core/value.hpp"

namespace sluice {
namespace {

bool looks_like_key(std::string_view word) {
  return word.size() > 3 && std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
         word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
}

using Units = std::initializer_list<std::pair<std::string_view, double>>;

/// A number and its unit, with no gap.
double read_quantity(WordFile& file, std::string_view what, Units units, double least, double most) {
  const std::string text = file.word(what);
  double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  for (const auto& [unit, scale] : units) {
    if (error != std::errc{} || unit != rest) continue;
    if (value * scale >= least && value * scale <= most) return value * scale;
    file.fail(fmt::format("{} is beyond what Sluice takes for {}", text, what));
  }
  file.fail(
      fmt::format("expected {} with its unit, but found {}", what, Value{text.substr(0, 40)}.literal()));
}

}  // namespace

Rate read_ns3_rate(WordFile& file, std::string_view what, Rate least, Rate most) {
  // A few bits a second are a unit that was forgotten.
  if (number_in(file.peek()) >= 1e6)
    return Rate::bps(std::llround(file.number(what, least.as_double(), most.as_double())));
  constexpr double kKi = 1024;
  const Units units{{"bps", 1},
                    {"b/s", 1},
                    {"kbps", 1e3},
                    {"kb/s", 1e3},
                    {"Kbps", 1e3},
                    {"Kb/s", 1e3},
                    {"Mbps", 1e6},
                    {"Mb/s", 1e6},
                    {"Gbps", 1e9},
                    {"Gb/s", 1e9},
                    {"Bps", 8},
                    {"B/s", 8},
                    {"kBps", 8e3},
                    {"kB/s", 8e3},
                    {"KBps", 8e3},
                    {"KB/s", 8e3},
                    {"MBps", 8e6},
                    {"MB/s", 8e6},
                    {"GBps", 8e9},
                    {"GB/s", 8e9},
                    {"Kib/s", kKi},
                    {"Mib/s", kKi * kKi},
                    {"Gib/s", kKi * kKi * kKi},
                    {"KiB/s", 8 * kKi},
                    {"MiB/s", 8 * kKi * kKi},
                    {"GiB/s", 8 * kKi * kKi * kKi}};
  return Rate::bps(std::llround(read_quantity(file, what, units, least.as_double(), most.as_double())));
}

Time read_ns3_delay(WordFile& file) {
  return Time{std::llround(
      read_quantity(file, "a link's delay",
                    {{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}, {"fs", 1e-3}}, 0, 1e12))};
}

void skip_surplus(WordFile& file, std::string_view kind, std::int64_t count, ImportReport& report) {
  const std::string rows =
      fmt::format("{} rows beyond the count of {}, which ns-3 does not read either", kind, count);
  while (!file.at_end()) {
    const bool is_row = file.numbers_on_next_line() >= 2;
    file.word("");
    report.skipped(is_row ? rows : "lines of text after the last row", file.here());
    file.skip_rest_of_line();
  }
}

HpccConfig::HpccConfig(const std::string& path, ImportReport& report) : file_(path, false), report_(report) {
  while (!file_.at_end()) {
    const std::string key = file_.word("a key");
    // config_doc.txt has remarks in braces, and names keys in them.
    if (key.starts_with('{')) {
      for (std::string word = key; word.find('}') == std::string::npos && file_.line_goes_on();)
        word = file_.word("a remark");
    } else if (looks_like_key(key)) {
      if (has(key)) report_.skipped("earlier values of a key that stands twice", file_.here());
      values_[key] = read_value(key);
    } else {
      report_.unused("words", key, file_.here());
    }
  }
  if (has("KMIN") && !has("KMIN_MAP"))
    fail("KMIN",
         "this is for ns3-rdma, DCQCN's own simulator, whose keys and flow rows mean other things than those "
         "of HPCC's");
}

HpccConfig::Given HpccConfig::read_value(const std::string& key) {
  Given given{file_.line()};
  const std::string what = "a value for " + key;
  if (is_among(key, {"RATE_AI", "RATE_HAI", "MIN_RATE", "DCTCP_RATE_AI"})) {
    given.rate = read_ns3_rate(file_, what, Rate::bps(1));
  } else if (is_among(key, {"KMIN_MAP", "KMAX_MAP", "PMAX_MAP", "LINK_DOWN"})) {
    for (std::int64_t left = key == "LINK_DOWN" ? 3 : 2 * file_.integer("the size of " + key, 0, 1000);
         left > 0; --left)
      given.numbers.push_back(file_.number(what, 0, 1e18));
  } else if (key.ends_with("_FILE") || (!file_.at_end() && !looks_like_key(file_.peek()))) {
    // A fork's own key can have any value, so this one is judged only when it is asked for.
    given.text = file_.word(what);
  }
  return given;
}

const HpccConfig::Given* HpccConfig::use(const std::string& key) {
  const auto found = values_.find(key);
  if (found == values_.end()) return nullptr;
  found->second.is_used = true;
  return &found->second;
}

std::vector<double> HpccConfig::numbers(const std::string& key) {
  return has(key) ? use(key)->numbers : std::vector<double>{};
}
double HpccConfig::number(const std::string& key, double otherwise) {
  if (!has(key)) return otherwise;
  const Given& given = *use(key);
  const std::optional<double> value = given.numbers.empty() ? number_in(given.text) : given.numbers.front();
  if (!value || *value < 0 || *value > 1e18)
    fail(key, "expected a number from 0 up, but found " + excerpt(given.text));
  return *value;
}
std::optional<Rate> HpccConfig::rate(const std::string& key) {
  return has(key) ? use(key)->rate : std::nullopt;
}

std::string HpccConfig::path(const std::string& key) {
  namespace fs = std::filesystem;
  if (!has(key))
    throw InputError(fmt::format("{}: there is no {}; is this a config.txt?", file_.path(), key));
  const std::string name = use(key)->text;
  // The simulator runs in its own folder, and ConWeave keeps a run's config three below that.
  constexpr int kMostFoldersUp = 4;
  fs::path folder = fs::path(file_.path()).parent_path();
  std::error_code ignored;
  for (int up = 0; up < kMostFoldersUp; ++up, folder /= "..") {
    if (fs::exists(folder / name, ignored)) return (folder / name).string();
  }
  if (fs::exists(name, ignored)) return fs::path(name).string();
  // It may have been copied from another machine, or into one folder.
  if (const fs::path beside = fs::path(file_.path()).replace_filename(fs::path(name).filename());
      fs::is_regular_file(beside, ignored)) {
    report_.assume(fmt::format("{} is the file of that name beside the config", excerpt(name)));
    return beside.string();
  }
  fail(key, fmt::format("cannot find {} from the config's folder, from those above it, or from here",
                        Value{name}.literal()));
}

void HpccConfig::report_unused() const {
  for (const auto& [key, given] : values_) {
    if (!given.is_used) report_.unused("keys", key, {});
  }
}

void HpccConfig::fail(const std::string& key, const std::string& problem) const {
  file_.fail_at(has(key) ? values_.at(key).line : 1, key + ": " + problem);
}

}  // namespace sluice

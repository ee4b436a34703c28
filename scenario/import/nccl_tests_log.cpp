#include "scenario/import/nccl_tests_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/import_report.hpp"
#include "scenario/import/log_lines.hpp"

namespace sluice {
namespace {

using Words = std::vector<std::string_view>;

/// Those that Sluice has come first, in the order of Operation.
constexpr std::array<std::string_view, 11> kNcclTestsPrograms{
    "all_reduce_perf", "reduce_scatter_perf", "all_gather_perf", "broadcast_perf",
    "reduce_perf",     "sendrecv_perf",       "alltoall_perf",   "gather_perf",
    "scatter_perf",    "hypercube_perf",      "alltoallv_perf"};

/// What one row tells of its collective.
struct RowClues {
  double shares = 0;  ///< its size over that of its count of elements
  bool reduces = false;
  bool has_root = false;
  bool checks = false;
  bool checks_in_place = false;
  double algbw = 0;
  double busbw = 0;

  /// All-to-all and send-receive have no form in place, and so never check it.
  [[nodiscard]] std::vector<Operation> operations() const {
    const auto by_checks = [this](Operation usual, Operation exchange) {
      return !checks ? std::vector{usual, exchange} : std::vector{checks_in_place ? usual : exchange};
    };
    if (shares > 1)
      return reduces ? std::vector{Operation::kReduceScatter}
                     : by_checks(Operation::kAllGather, Operation::kAllToAll);
    if (has_root) return {reduces ? Operation::kReduce : Operation::kBroadcast};
    if (busbw > algbw) return {Operation::kAllReduce};
    return busbw == algbw ? by_checks(Operation::kAllReduce, Operation::kSendReceive)
                          : std::vector<Operation>{};
  }

  /// An all-reduce's bus bandwidth is 2(n - 1)/n times its algbw, but both have only two decimals.
  [[nodiscard]] std::size_t ranks() const {
    if (shares > 1) return static_cast<std::size_t>(std::min(shares, 1e9));
    if (busbw <= algbw || busbw >= 2 * algbw) return 0;
    const double count = 2 / (2 - busbw / algbw);
    const double doubt = count * count / 2 * 0.015 / algbw;
    return doubt < 0.5 && std::abs(count - std::round(count)) <= doubt
               ? static_cast<std::size_t>(std::lround(count))
               : 0;
  }
};

double size_of_type(std::string_view type) {
  if (type == "double" || type.ends_with("64")) return 8;
  if (type == "half" || type.ends_with("16")) return 2;
  return type.find('8') != std::string_view::npos ? 1 : 4;
}

bool is_data_type(std::string_view word) {
  return std::ranges::any_of(
      std::array{"float", "bfloat", "double", "half", "int", "uint", "char", "f8", "fp", "bf"},
      [&](const char* start) { return word.starts_with(start); });
}

bool is_decimal(std::string_view word) {
  return contains(word, ".") && !contains(word, "e") && number_in(word);
}

/// The words from the first at which `starts` holds. Launchers and log collectors put anything before them.
std::span<const std::string_view> record_in(const Words& words, std::size_t least,
                                            const std::function<bool(const std::string_view*)>& starts) {
  for (std::size_t at = 0; at + least <= words.size(); ++at) {
    if (starts(&words[at])) return std::span(words).subspan(at);
  }
  return {};
}

bool starts_row(const std::string_view* at) {
  return is_data_type(at[2]) && integer_in(at[0]) && integer_in(at[1]);
}
bool starts_heading(const std::string_view* at) {
  return (at[0] == "size" && at[1] == "count") || (at[0] == "bytes" && at[1] == "n");
}
bool starts_device(const std::string_view* at) {
  return at[0] == "rank" && integer_in(at[1]) && is_among(at[2], {"group", "pid", "on"});
}

/// One run of the program.
class NcclTestsTable {
 public:
  using Record = std::span<const std::string_view>;

  NcclTestsTable(ImportReport& report, ImportReport::Place here) : report_(report), here_(std::move(here)) {}

  void read_heading(Record words) {
    is_in_milliseconds_ = words.front() == "bytes";
    for (const std::string_view word : words) {
      if (!is_among(word, {"size", "count", "bytes", "n", "type", "redop", "op", "root", "time", "algbw",
                           "busbw", "wrong", "error", "res", "delta"}))
        report_.unused("columns", word, here_);
    }
  }

  NcclTestsLog finish(const std::string& path) && {
    settle_unit(path);
    if (shares_.size() > 1) fastest_ = {};  // its rows contradict each other
    log_.operations = operations(path);
    settle_ranks();
    if (wrong_rows_ > 0)
      report_.note(fmt::format("its own check found wrong data in {} of its rows", wrong_rows_));
    // A list of devices that was cut short does not describe the cluster.
    if (listed_.size() == log_.ranks) std::tie(log_.servers, log_.gpu) = std::pair(servers_.size(), gpu_);
    report_.imported("rows", std::ssize(log_.rows));
    return std::move(log_);
  }

  /// A line that names several is only a list of them.
  void note_program(const Words& words) {
    std::set<std::string_view> names;
    for (const std::string_view word : words) {
      const std::string_view name = word.substr(word.rfind('/') + 1);
      if (std::ranges::count(kNcclTestsPrograms, name) > 0) names.insert(name);
    }
    if (names.size() == 1) program_ = *names.begin();
  }

  void read_device(Record words) {
    const std::int64_t rank = std::clamp<std::int64_t>(integer_in(words[1]).value_or(0), 0, kGiB);
    log_.ranks = std::max(log_.ranks, static_cast<std::size_t>(rank) + 1);
    if (words[2] == "group") groups_.emplace(words[3]);
    listed_.insert(rank);
    if (const auto on = std::ranges::find(words, "on"); words.end() - on > 1) servers_.emplace(on[1]);
    for (const std::string_view word : std::span(std::ranges::find(words, "device"), words.end())) {
      for (const char* const model : {"a100", "h100", "h200", "b200"}) {
        if (word.starts_with(model)) gpu_ = model;
      }
    }
  }

  /// Between the type and the figures come the redop and the root, in some versions and for some collectives.
  void read_row(Record words) {
    std::optional<std::size_t> first;
    for (std::size_t at = 3; at <= 5 && at + 3 < words.size() && !is_decimal(words[at - 1]); ++at) {
      if (number_in(words[at]) > 0.0 && is_decimal(words[at + 1]) && is_decimal(words[at + 2])) first = at;
    }
    if (!first) return report_.skipped("torn rows", here_);
    // Time, algbw, busbw and errors, out of place and then in place.
    const Record figures = words.subspan(*first);
    const Figures row{number_in(figures[0]).value(), number_in(figures[1]).value(),
                      number_in(figures[2]).value(), here_()};
    const Bytes size = integer_in(words[0]).value();
    const std::int64_t count = integer_in(words[1]).value();
    if (number_in(figures[3]) >= 1.0 || (figures.size() >= 8 && number_in(figures[7]) >= 1.0)) ++wrong_rows_;
    if (size <= 0) return report_.skipped("rows of no bytes", here_);
    if (!rows_.try_emplace(size, row).second) return report_.skipped("rows that repeat a size", here_);
    const double shares =
        count > 0
            ? std::round(static_cast<double>(size) / static_cast<double>(count) / size_of_type(words[2]))
            : 0;
    shares_.insert(shares);
    if (row.algbw < fastest_.algbw) return;

    fastest_ = {.shares = shares,
                .checks = figures.size() >= 8 && figures[3] != "n/a",
                .checks_in_place = std::ranges::count(figures.subspan(4), "n/a") == 0,
                .algbw = row.algbw,
                .busbw = row.busbw};
    for (const std::string_view word : words.subspan(3, *first - 3)) {
      fastest_.has_root |= integer_in(word) >= 0;
      fastest_.reduces |= !integer_in(word) && word != "none";
    }
  }

 private:
  struct Figures {
    double time;
    double algbw;
    double busbw;
    std::string place;

    /// Its algbw is size over time, in GB/s. Each is rounded.
    [[nodiscard]] bool fits(Bytes size, double microseconds_in_unit) const {
      const double own = static_cast<double>(size) / (time * microseconds_in_unit) / 1e3;
      return std::abs(own - algbw) <= 0.011 + own * (0.02 + 0.001 / time);
    }
  };

  /// A program's name counts only if the columns allow it.
  std::vector<Operation> operations(const std::string& path) {
    if (program_.empty()) return fastest_.operations();
    const auto index = std::ranges::find(kNcclTestsPrograms, program_) - kNcclTestsPrograms.begin();
    if (index >= std::ssize(operation_names()))
      throw InputError(
          fmt::format("{}: the log is of {}, and Sluice has no such collective", path, program_));
    const auto named = static_cast<Operation>(index);
    const bool has_shares =
        named == Operation::kAllGather || named == Operation::kReduceScatter || named == Operation::kAllToAll;
    if (fastest_.shares == 0 || log_.ranks == 1 || has_shares == (fastest_.shares > 1)) return {named};
    report_.not_carried_over(
        fmt::format("the name {}, since the sizes and counts are of another collective", program_));
    return fastest_.operations();
  }

  /// With NCCL_TESTS_SPLIT, the devices form groups that each run the test.
  void settle_ranks() {
    const std::size_t listed = log_.ranks;
    const bool is_pair = log_.operations == std::vector{Operation::kAllReduce} && fastest_.algbw >= 1 &&
                         fastest_.busbw == fastest_.algbw;
    const std::size_t by_columns = is_pair ? 2 : fastest_.ranks();
    log_.ranks = by_columns > 0 ? by_columns : listed / std::max<std::size_t>(groups_.size(), 1);
    if (log_.ranks < listed)
      report_.not_carried_over(fmt::format(
          "its {} devices, since the table is of {} ranks: one such group runs here, without the others",
          listed, log_.ranks));
  }

  /// The layout of 2018 has milliseconds. The rows themselves tell, unless all are too slow for two decimals.
  void settle_unit(const std::string& path) {
    const auto fitting = [this](double unit) {
      return std::ranges::count_if(rows_,
                                   [unit](const auto& each) { return each.second.fits(each.first, unit); });
    };
    if (fitting(1) != fitting(1e3)) is_in_milliseconds_ = fitting(1e3) > fitting(1);
    const double unit = is_in_milliseconds_ ? 1e3 : 1;
    const bool do_most_fit = 2 * fitting(unit) > std::ssize(rows_);
    if (is_in_milliseconds_) report_.note("its times are in milliseconds");
    for (const auto& [size, row] : rows_) {
      if (row.fits(size, unit)) {
        log_.rows[size] = {row.time * unit, row.busbw};
      } else if (do_most_fit) {
        report_.skipped("rows whose algbw is not their size over their time",
                        [&own = row] { return own.place; });
      } else {
        throw InputError(
            fmt::format("{}: the table contradicts itself: {} B in {:g} us is not an algbw of {:g} GB/s",
                        row.place, size, row.time * unit, row.algbw));
      }
    }
    if (log_.rows.empty())
      throw InputError(
          path +
          ": it has no whole rows of an nccl-tests table (size, count, type, ..., time, algbw, busbw)");
  }

  ImportReport& report_;
  ImportReport::Place here_;
  NcclTestsLog log_;
  std::map<Bytes, Figures> rows_;
  bool is_in_milliseconds_ = false;
  RowClues fastest_;  // it has the most digits
  std::string program_;
  std::int64_t wrong_rows_ = 0;
  std::set<double> shares_;  // of all rows
  // From the list of devices.
  std::set<std::int64_t> listed_;
  std::set<std::string> groups_;
  std::set<std::string> servers_;
  std::string gpu_;
};

}  // namespace

NcclTestsLog NcclTestsLog::read(std::string_view text, const std::string& path, std::size_t table) {
  ImportReport report;
  std::size_t line_number = 0;
  NcclTestsTable wanted(report, [&] { return fmt::format("{}:{}", path, line_number); });
  std::size_t current = 1;
  std::size_t tables = 0;  // that have rows
  Words words;
  for_each_log_line(text, path, [&](std::string_view line, std::size_t number) {
    line_number = number;
    split_words(line, " \t;,:>#|\"", words);
    const auto row = record_in(words, 3, starts_row);
    const auto heading = record_in(words, 6, starts_heading);
    const auto device = record_in(words, 5, starts_device);
    const bool names_program =
        std::ranges::any_of(words, [](std::string_view word) { return word.ends_with("_perf"); });
    const bool starts_run =
        !heading.empty() || !device.empty() || (names_program && contains(line, "starting"));
    if (starts_run && tables == current) ++current;
    if (!row.empty()) tables = current;
    // What follows a table's rows may name the next one's program.
    if (names_program && (tables == current ? current + 1 : current) == table && !contains(line, "concluded"))
      wanted.note_program(words);
    if (current != table) return;
    if (!row.empty()) wanted.read_row(row);
    if (!heading.empty()) wanted.read_heading(heading);
    if (!device.empty()) wanted.read_device(device);
  });
  if (table > std::max<std::size_t>(tables, 1))
    throw InputError(fmt::format("{}: there is no table {}; it has {}", path, table, tables));
  NcclTestsLog log = std::move(wanted).finish(path);
  if (tables > 1)
    report.not_carried_over(
        fmt::format("the log has {} runs, and only run {} is compared; --table chooses", tables, table));
  log.notes = report.lines();
  return log;
}

}  // namespace sluice

#include "scenario/import/perftest_log.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/import_report.hpp"
#include "scenario/import/log_lines.hpp"

namespace sluice {
namespace {

class PerftestReader {
 public:
  PerftestReader(const std::string& path, std::size_t table) : path_(path), wanted_(table) {}

  void read_line(std::string_view line, std::size_t number) {
    line_ = number;
    split_words(line, " \t:>|[],\"", words_);
    const bool is_title = contains(line, " bw test") || contains(line, " latency test");
    const bool is_heading = contains(line, "#bytes") && contains(line, "#iterations");
    // The two ends of one test may print their headings side by side.
    if ((is_title || is_heading) && tables_ == current_) ++current_;
    if (is_heading) return read_heading(line.substr(line.find("#bytes")));
    if (columns_ > 0 && read_row()) return;
    if (current_ <= wanted_ && tables_ < wanted_) is_title ? read_title() : read_settings();
  }

  std::optional<PerftestLog> finish() && {
    if (columns_ == 0) return std::nullopt;
    if (wanted_ > std::max<std::size_t>(tables_, 1))
      throw InputError(fmt::format("{}: there is no table {}; it has {}", path_, wanted_, tables_));
    if (log_.rows.empty())
      throw InputError(path_ + ": perftest's table has no whole rows, or none that agrees with its MsgRate");
    report_.imported("rows", std::ssize(log_.rows));
    if (log_.qps > 1)
      report_.not_carried_over(fmt::format("its {} queue pairs: their messages share one", *log_.qps));
    if (!has_title_) report_.assume("the test is of WRITEs in one direction, since its title is missing");
    if (tables_ > 1)
      report_.not_carried_over(
          fmt::format("the log has {} runs, and only run {} is compared; --table chooses", tables_, wanted_));
    log_.notes = report_.lines();
    return std::move(log_);
  }

 private:
  [[nodiscard]] ImportReport::Place here() const {
    return [this] { return fmt::format("{}:{}", path_, line_); };
  }

  /// Backwards, since a prefix may have any word.
  void read_title() {
    has_title_ = true;
    for (auto word = std::find(words_.rbegin(), words_.rend(), "test"); word != words_.rend(); ++word) {
      if (*word == "atomic") throw InputError("Sluice's NIC has no atomic operations");
      log_.is_bidirectional |= *word == "bidirectional";
      if (*word == "send") log_.operation = RdmaOperation::kSend;
      if (*word == "rdma_read") log_.operation = RdmaOperation::kRead;
      if (*word == "send" || word->starts_with("rdma_")) return;
    }
  }

  /// Two may stand on one line.
  void read_settings() {
    for (std::size_t at = 0; at + 1 < words_.size(); ++at) {
      const std::string key = fmt::format("{} {}", at > 0 ? words_[at - 1] : "", words_[at]);
      const std::string_view value = words_[at + 1];
      if (key == "of qps") log_.qps = integer_in(value);
      if (key == "tx depth") log_.depth = integer_in(value);
      if (key == "outstand reads") log_.reads = integer_in(value);
      if (is_among(key, {"cq moderation", "inline data", "post list", "rx depth"}))
        report_.unused("settings", key, here());
      if (key == "link type") log_.is_infiniband = value == "ib";
      if (key == "connection type" && value != "rc")
        report_.not_carried_over("the connection type " + excerpt(value) + ": this is RC");
      if (words_[at] == "mtu" && integer_in(value)) log_.mtu = integer_in(value);
      if (words_[at] == "dual-port" && value == "on") report_.not_carried_over("the second port");
    }
  }

  void read_heading(std::string_view heading) {
    const bool is_latency = contains(heading, "usec");
    if (current_ == wanted_) log_.is_latency = is_latency;
    // Its MB is 2^20 bytes.
    gbps_in_unit_ = contains(heading, "gb/s") ? 1 : 8.0 * kMiB / 1e9;
    has_message_rate_ = contains(heading, "msgrate");
    columns_ = 2 + static_cast<std::size_t>(std::ranges::count(heading, '[') +
                                            (contains(heading, "tps average") ? 1 : 0));
    figure_column_ = 3;
    if (is_latency) figure_column_ = contains(heading, "t_typical") ? 4 : 2;
    if (columns_ <= figure_column_ || columns_ > 32)
      throw InputError("the heading of perftest's table is torn");
  }

  /// Returns false if the line is no row.
  bool read_row() {
    const auto is_figure = [](std::string_view word) { return number_in(word) >= 0.0; };
    const auto is_row = [&](std::span<const std::string_view> row) {
      return integer_in(row[0]) && integer_in(row[1]) && contains(row[2], ".") &&
             contains(row[std::min<std::size_t>(3, columns_ - 1)], ".") &&
             std::ranges::all_of(row, is_figure);
    };
    std::span<const std::string_view> row = words_;
    while (row.size() >= columns_ && !is_row(row.first(columns_))) row = row.subspan(1);
    if (row.size() < columns_) {
      const bool is_torn = words_.size() > 1 && words_.size() < columns_ && integer_in(words_[0]) &&
                           integer_in(words_[1]) && std::ranges::all_of(words_, is_figure);
      if (is_torn && current_ == wanted_) report_.skipped("torn rows", here());
      return is_torn;
    }
    tables_ = current_;
    if (current_ == wanted_) add_row(integer_in(row[0]).value(), row.first(columns_));
    return true;
  }

  void add_row(Bytes size, std::span<const std::string_view> row) {
    const double figure = number_in(row[figure_column_]).value() * (log_.is_latency ? 1 : gbps_in_unit_);
    if (size == 0 || size > 2 * kGiB || figure == 0)
      return report_.skipped("rows of no bytes, of over 2 GiB, or without a figure", here());
    if (has_message_rate_ && row.size() > 4) {
      const double by_messages = number_in(row[4]).value() * static_cast<double>(size) * 8e-3;
      const double rounding = 0.006 * gbps_in_unit_ + 8e-9 * static_cast<double>(size);
      if (std::abs(by_messages - figure) > rounding + 0.02 * figure)
        return report_.skipped("rows whose rate is not their size times their MsgRate", here());
    }
    if (!log_.rows.try_emplace(size, figure).second) report_.skipped("rows that repeat a size", here());
  }

  const std::string& path_;
  std::size_t wanted_;
  ImportReport report_;
  PerftestLog log_;
  std::size_t line_ = 0;
  std::vector<std::string_view> words_;
  std::size_t current_ = 1;
  std::size_t tables_ = 0;  // that have rows
  bool has_title_ = false;
  // From the last heading.
  std::size_t columns_ = 0;
  std::size_t figure_column_ = 0;
  double gbps_in_unit_ = 1;
  bool has_message_rate_ = false;
};

}  // namespace

std::optional<PerftestLog> PerftestLog::read(std::string_view text, const std::string& path,
                                             std::size_t table) {
  if (!contains(lower_case(text), "#iterations")) return std::nullopt;
  PerftestReader reader(path, table);
  for_each_log_line(text, path,
                    [&](std::string_view line, std::size_t number) { reader.read_line(line, number); });
  return std::move(reader).finish();
}

}  // namespace sluice

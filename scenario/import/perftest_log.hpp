// The table that perftest's ib_write_bw, ib_send_lat and their like print.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "traffic-gen/setup/operation.hpp"

namespace sluice {

struct PerftestLog {
  bool is_latency = false;
  bool is_bidirectional = false;  ///< its rates are then the sums of both ways
  bool is_infiniband = false;
  RdmaOperation operation = RdmaOperation::kWrite;
  std::optional<std::int64_t> mtu;
  std::optional<std::int64_t> qps;
  std::optional<std::int64_t> depth;  ///< messages in flight on a queue pair
  std::optional<std::int64_t> reads;  ///< of those, the most that may be READs
  std::map<Bytes, double> rows;       ///< by size: the average Gb/s, or the typical microseconds
  std::vector<std::string> notes;     ///< what was read and skipped

  /// Nothing if the text, which is the file's, has no such table. Of several tests, that one, counted from 1.
  /// Throws InputError.
  static std::optional<PerftestLog> read(std::string_view text, const std::string& path, std::size_t table);
};

}  // namespace sluice

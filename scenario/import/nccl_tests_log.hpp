// The table that nccl-tests prints, in its older and newer layouts.
#pragma once

#include <map>
#include <string>

#include "traffic-gen/lowering/plan.hpp"

namespace sluice {

struct NcclTestsLog {
  /// Out of place.
  struct Row {
    double time_us;
    double busbw;  ///< GB/s
  };
  using Rows = std::map<Bytes, Row>;

  Rows rows;  ///< by size; the first of any that repeat
  /// Those that it may be of, the likeliest first. Few logs name theirs, but the columns tell.
  std::vector<Operation> operations;
  std::size_t ranks = 0;           ///< 0 if neither its list of devices nor its columns tell
  std::size_t servers = 0;         ///< 0 unless that list is whole
  std::string gpu;                 ///< a value of server.model, if that list names one
  std::vector<std::string> notes;  ///< what was read and skipped

  /// Of a log with several tables, that one, counted from 1. `text` is the file's. Throws InputError.
  static NcclTestsLog read(std::string_view text, const std::string& path, std::size_t table);
};

}  // namespace sluice

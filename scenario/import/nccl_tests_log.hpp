// The table that nccl-tests prints, in its older and newer layouts.
#pragma once

#include <map>
#include <string>

#include "core/units.hpp"

namespace sluice {

struct NcclTestsLog {
  /// Out of place.
  struct Row {
    double time_us;
    double busbw;  ///< GB/s
  };

  std::map<Bytes, Row> rows;  ///< by size; the first of any that repeat
  std::size_t ranks = 0;      ///< 0 if it does not list them
  std::size_t torn_rows = 0;

  /// Throws InputError.
  static NcclTestsLog read(const std::string& path);
};

}  // namespace sluice

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/units.hpp"

namespace sluice {

struct NicCounters {
  Bytes bytes_acknowledged = 0;
  Bytes bytes_delivered = 0;  ///< payload placed, each byte once
  std::int64_t retransmits = 0;
  std::int64_t timeouts = 0;
  std::int64_t naks = 0;          ///< sent, loss reports included
  std::int64_t out_of_order = 0;  ///< packets that came ahead of a missing one
  std::int64_t duplicates = 0;
  std::int64_t marked_received = 0;
  std::int64_t cnps = 0;  ///< sent
  std::int64_t cnps_handled = 0;
};

struct NicCounterField {
  std::string_view name;  ///< in results
  std::int64_t NicCounters::*member;
};

inline constexpr std::array<NicCounterField, 10> kNicCounterFields{{
    {"bytes_acknowledged", &NicCounters::bytes_acknowledged},
    {"bytes_delivered", &NicCounters::bytes_delivered},
    {"retransmits", &NicCounters::retransmits},
    {"timeouts", &NicCounters::timeouts},
    {"naks", &NicCounters::naks},
    {"out_of_order", &NicCounters::out_of_order},
    {"duplicates", &NicCounters::duplicates},
    {"marked_received", &NicCounters::marked_received},
    {"cnps", &NicCounters::cnps},
    {"cnps_handled", &NicCounters::cnps_handled},
}};
static_assert(sizeof(NicCounters) == kNicCounterFields.size() * sizeof(std::int64_t), "name every counter");

}  // namespace sluice

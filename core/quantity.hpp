// Quantities as users write them: "64MiB", "100 Gbit/s", "1.5us".
#pragma once

#include <string>
#include <string_view>

#include "core/units.hpp"

namespace sluice {

/// These throw InputError, saying what would be right. Only zero may go without a unit.
Time parse_time(std::string_view text);
Bytes parse_size(std::string_view text);
Rate parse_rate(std::string_view text);

/// Throws InputError for such as 1,500, which is two different numbers in different countries.
void refuse_comma(std::string_view number);

/// These are exact: parsing the text gives the value back.
std::string format_time(Time time);
std::string format_size(Bytes size);
std::string format_rate(Rate rate);

/// These round to a few digits, for reading.
std::string approximate_time(Time time);
std::string approximate_size(Bytes size);

}  // namespace sluice

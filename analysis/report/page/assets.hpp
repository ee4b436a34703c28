// The parts of the report that never change. scripts/embed.py defines these when Sluice is built.
#pragma once

#include <string_view>

namespace sluice::page {

std::string_view style();
std::string_view library();
std::string_view charts();
// The scripts of the two pages.
std::string_view report();
std::string_view tests();

}  // namespace sluice::page

// The parts of the report that never change. scripts/embed.py defines these when Sluice is built.
#pragma once

#include <string_view>

namespace sluice::page {

std::string_view style();
std::string_view library();
std::string_view script();

}  // namespace sluice::page

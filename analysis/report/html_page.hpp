#pragma once

#include <string>
#include <string_view>

namespace sluice {

/// A page that needs no other file. Its script, one of those in page/assets.hpp, draws it from the JSON.
std::string html_page(std::string_view json, std::string_view script);

}  // namespace sluice

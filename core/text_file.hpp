#pragma once

#include <string>

#include "core/units.hpp"

namespace sluice {

/// All of it, from a file or a pipe. Throws InputError.
std::string read_text_file(const std::string& path, Bytes largest);

}  // namespace sluice

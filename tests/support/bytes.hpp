// Tests read frames by the offsets that the specifications give, and not through Sluice's own headers.
#pragma once

#include <boost/endian/conversion.hpp>

namespace sluice {

// NOLINTBEGIN(misc-unused-using-decls)
using boost::endian::load_big_u16;
using boost::endian::load_big_u32;
using boost::endian::load_big_u64;
using boost::endian::store_big_u16;
// NOLINTEND(misc-unused-using-decls)

}  // namespace sluice

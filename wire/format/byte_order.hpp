// What headers are made of: numbers in network byte order, at any alignment.
#pragma once

#include <boost/endian/arithmetic.hpp>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>

namespace sluice {

using Be16 = boost::endian::big_uint16_t;
using Be32 = boost::endian::big_uint32_t;
using Be64 = boost::endian::big_uint64_t;
using Le32 = boost::endian::little_uint32_t;
using Le64 = boost::endian::little_uint64_t;

constexpr std::uint16_t low16(std::uint64_t value) { return static_cast<std::uint16_t>(value); }

/// The caller has checked that so many bytes are there.
template <class Header>
// NOLINTNEXTLINE(readability-non-const-parameter): the result is written through
Header& header_at(std::uint8_t* bytes, std::size_t offset = 0) {
  static_assert(alignof(Header) == 1);
  return *reinterpret_cast<Header*>(bytes + offset);
}

template <class Header>
const Header& header_at(const std::uint8_t* bytes, std::size_t offset = 0) {
  static_assert(alignof(Header) == 1);
  return *reinterpret_cast<const Header*>(bytes + offset);
}

}  // namespace sluice

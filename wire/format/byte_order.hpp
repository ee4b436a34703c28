// Fields in network byte order, at any alignment.
#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>

namespace sluice {

template <class Word>
Word load_raw(const std::uint8_t* at) {
  Word word{};
  std::memcpy(&word, at, sizeof word);
  return word;
}

template <class Word>
void store_raw(std::uint8_t* at, Word word) {
  std::memcpy(at, &word, sizeof word);
}

inline std::uint16_t load_be16(const std::uint8_t* at) { return be16toh(load_raw<std::uint16_t>(at)); }
inline std::uint32_t load_be32(const std::uint8_t* at) { return be32toh(load_raw<std::uint32_t>(at)); }
inline std::uint64_t load_be64(const std::uint8_t* at) { return be64toh(load_raw<std::uint64_t>(at)); }

inline void store_be16(std::uint8_t* at, std::uint32_t value) {
  store_raw(at, htobe16(static_cast<std::uint16_t>(value)));
}
inline void store_be32(std::uint8_t* at, std::uint32_t value) { store_raw(at, htobe32(value)); }
inline void store_be64(std::uint8_t* at, std::uint64_t value) { store_raw(at, htobe64(value)); }

}  // namespace sluice

// Records and snapshots as bytes, between processes of one build.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "core/units.hpp"

namespace sluice {

/// Numbers and nothing else. Such a struct goes as it is, so a new counter needs no line here; any other has
/// a serialize() of its own.
template <class Type>
concept PlainStruct = std::is_class_v<Type> && std::is_trivially_copyable_v<Type> &&
    std::is_default_constructible_v<Type> && !requires {
  typename Type::value_type;
};

template <class Archive, PlainStruct Type>
void serialize(Archive& archive, Type& item) {
  archive(cereal::binary_data(&item, sizeof item));
}

template <class Archive>
void serialize(Archive& archive, Rate& rate) {
  archive(cereal::binary_data(&rate, sizeof rate));
}

template <class Item>
std::string pack(const Item& item) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(item);
  return std::move(bytes).str();
}

template <class Item>
Item unpack(std::string message) {
  std::istringstream bytes(std::move(message));
  Item item{};
  cereal::BinaryInputArchive{bytes}(item);
  return item;
}

}  // namespace sluice

// State as bytes, between processes of one build. A class that is not plain data names its members once, for
// both directions:
//
//   template <class Archive>
//   void transfer(Archive& archive) { archive(count_, samples_); }
#pragma once

#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "core/error.hpp"

namespace sluice {

using Packed = std::vector<std::uint8_t>;

class Packer {
 public:
  static constexpr bool kUnpacks = false;

  explicit Packer(Packed& bytes) : bytes_(bytes) {}

  template <class... Items>
  void operator()(Items&&... items) {
    (pack(items), ...);
  }

  void raw(const void* data, std::size_t size) {
    bytes_.insert(bytes_.end(), static_cast<const std::uint8_t*>(data),
                  static_cast<const std::uint8_t*>(data) + size);
  }

 private:
  template <class Item>
  void pack(Item& item) {
    if constexpr (std::is_trivially_copyable_v<Item>) {
      raw(&item, sizeof item);
    } else if constexpr (requires { item.transfer(*this); }) {
      item.transfer(*this);
    } else if constexpr (requires { typename Item::mapped_type; }) {
      (*this)(item.size());
      for (auto& entry : item) (*this)(entry.first, entry.second);
    } else {
      (*this)(item.size());
      for (auto& each : item) pack(each);
    }
  }

  Packed& bytes_;
};

class Unpacker {
 public:
  static constexpr bool kUnpacks = true;

  explicit Unpacker(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  template <class... Items>
  void operator()(Items&... items) {
    (unpack(items), ...);
  }

  template <class Item>
  Item take() {
    Item item{};
    unpack(item);
    return item;
  }

  void raw(void* data, std::size_t size) {
    if (size > rest_.size())
      throw RunError("a message from another rank is cut short; do all run the same build?");
    std::memcpy(data, rest_.data(), size);
    rest_ = rest_.subspan(size);
  }

 private:
  template <class Item>
  void unpack(Item& item) {
    if constexpr (std::is_trivially_copyable_v<Item>) {
      raw(&item, sizeof item);
    } else if constexpr (requires { item.transfer(*this); }) {
      item.transfer(*this);
    } else if constexpr (requires { typename Item::mapped_type; }) {
      item.clear();
      for (auto count = take<std::size_t>(); count > 0; --count)
        unpack(item[take<typename Item::key_type>()]);
    } else {
      item.resize(take<std::size_t>());
      for (auto& each : item) unpack(each);
    }
  }

  std::span<const std::uint8_t> rest_;
};

}  // namespace sluice

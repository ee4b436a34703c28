#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "core/prefetch.hpp"

namespace sluice {

/// A queue of plain items that allocates nothing while it is new, and nothing more once it has reached its
/// working size. std::deque does both, and boost::circular_buffer showed in the packet path's profile.
template <class Item>
class Fifo {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  Fifo() = default;
  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;
  Fifo(Fifo&& other) noexcept
      : items_(std::move(other.items_)),
        mask_(std::exchange(other.mask_, kNoRoom)),
        head_(std::exchange(other.head_, 0)),
        tail_(std::exchange(other.tail_, 0)) {}
  Fifo& operator=(Fifo&&) = delete;
  ~Fifo() = default;

  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return tail_ - head_; }
  [[nodiscard]] const Item& operator[](std::size_t index) const { return items_[(head_ + index) & mask_]; }
  [[nodiscard]] Item& operator[](std::size_t index) { return items_[(head_ + index) & mask_]; }
  [[nodiscard]] const Item& front() const { return (*this)[0]; }

  /// So many cache lines from that index on, whether or not they hold items.
  void prefetch(std::size_t index, std::size_t lines) const {
    constexpr std::size_t kInLine = (kCacheLine + kItemSize - 1) / kItemSize;
    for (std::size_t line = 0; line < lines; ++line)
      prefetch_lines(items_.get(), 1, ((head_ + index + line * kInLine) & mask_) * kItemSize);
  }
  /// The next few places at both its ends.
  void prefetch() const {
    prefetch(0, 2);
    prefetch(size(), 2);
  }

  void push(const Item& item) {
    if (tail_ - head_ == capacity()) [[unlikely]] {
      grow();
    }
    items_[tail_++ & mask_] = item;
  }

  Item pop() { return items_[head_++ & mask_]; }
  Item pop_back() { return items_[--tail_ & mask_]; }
  void push(std::span<const Item> items) {
    while (size() + items.size() > capacity()) grow();
    if (items.empty()) return;
    const std::size_t place = tail_ & mask_;
    const std::size_t before_wrap = std::min<std::size_t>(items.size(), capacity() - place);
    std::copy_n(items.data(), before_wrap, items_.get() + place);
    std::copy_n(items.data() + before_wrap, items.size() - before_wrap, items_.get());
    tail_ += static_cast<std::uint32_t>(items.size());
  }
  /// As many from the front as lie next to each other.
  [[nodiscard]] std::span<Item> front_run() {
    const std::size_t place = head_ & mask_;
    return {items_.get() + place, std::min(size(), capacity() - place)};
  }
  void skip(std::size_t count) { head_ += static_cast<std::uint32_t>(count); }
  void clear() { head_ = tail_; }
  /// For one that is empty. It keeps a small buffer.
  void shrink() {
    if (capacity() * kItemSize <= kSmall) return;
    items_.reset();
    head_ = tail_ = 0;
    mask_ = kNoRoom;
  }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): an item may be a pointer
  static constexpr std::size_t kItemSize = sizeof(Item);
  static constexpr std::size_t kSmall = 512;  // bytes, which cost less than a call to the allocator does

  static constexpr std::uint32_t kNoRoom = ~std::uint32_t{0};

  [[nodiscard]] std::uint32_t capacity() const { return mask_ + 1; }

  [[gnu::noinline, gnu::cold]] void grow() {
    const std::uint32_t larger = capacity() == 0 ? 1 : (capacity() * kItemSize < kSmall ? 4 : 2) * capacity();
    auto items = std::make_unique<Item[]>(larger);
    const auto count = static_cast<std::uint32_t>(size());
    for (std::uint32_t index = 0; index < count; ++index) items[index] = (*this)[index];
    items_ = std::move(items);
    head_ = 0;
    tail_ = count;
    mask_ = larger - 1;
  }

  // The capacity is a power of two, and the counts run on and wrap, so masking a count gives its place.
  std::unique_ptr<Item[]> items_;
  std::uint32_t mask_ = kNoRoom;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
};

}  // namespace sluice

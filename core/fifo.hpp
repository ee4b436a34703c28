#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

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
        capacity_(std::exchange(other.capacity_, 0)),
        head_(std::exchange(other.head_, 0)),
        tail_(std::exchange(other.tail_, 0)) {}
  Fifo& operator=(Fifo&&) = delete;
  ~Fifo() = default;

  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return tail_ - head_; }
  [[nodiscard]] const Item& operator[](std::size_t index) const {
    return items_[(head_ + index) & (capacity_ - 1)];
  }
  [[nodiscard]] Item& operator[](std::size_t index) { return items_[(head_ + index) & (capacity_ - 1)]; }
  [[nodiscard]] const Item& front() const { return (*this)[0]; }

  /// Both its ends.
  void prefetch() const {
    __builtin_prefetch(items_.get() + (head_ & (capacity_ - 1)));
    __builtin_prefetch(items_.get() + (tail_ & (capacity_ - 1)), 1);
  }

  void push(const Item& item) {
    if (size() == capacity_) [[unlikely]] {
      grow();
    }
    items_[tail_++ & (capacity_ - 1)] = item;
  }

  Item pop() { return items_[head_++ & (capacity_ - 1)]; }
  Item pop_back() { return items_[--tail_ & (capacity_ - 1)]; }
  void push(std::span<const Item> items) {
    while (size() + items.size() > capacity_) grow();
    if (items.empty()) return;
    const std::size_t place = tail_ & (capacity_ - 1);
    const std::size_t before_wrap = std::min<std::size_t>(items.size(), capacity_ - place);
    std::copy_n(items.data(), before_wrap, items_.get() + place);
    std::copy_n(items.data() + before_wrap, items.size() - before_wrap, items_.get());
    tail_ += static_cast<std::uint32_t>(items.size());
  }
  /// As many from the front as lie next to each other.
  [[nodiscard]] std::span<Item> front_run() {
    const std::size_t place = head_ & (capacity_ - 1);
    return {items_.get() + place, std::min(size(), capacity_ - place)};
  }
  void skip(std::size_t count) { head_ += static_cast<std::uint32_t>(count); }
  void clear() { head_ = tail_; }

 private:
  [[gnu::noinline]] void grow() {
    const std::uint32_t larger = capacity_ == 0 ? 1 : 2 * capacity_;
    auto items = std::make_unique<Item[]>(larger);
    const auto count = static_cast<std::uint32_t>(size());
    for (std::uint32_t index = 0; index < count; ++index) items[index] = (*this)[index];
    items_ = std::move(items);
    head_ = 0;
    tail_ = count;
    capacity_ = larger;
  }

  // The capacity is a power of two, and the counts run on and wrap, so masking a count gives its place.
  std::unique_ptr<Item[]> items_;
  std::uint32_t capacity_ = 0;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
};

}  // namespace sluice

#pragma once

#include <boost/circular_buffer.hpp>
#include <utility>

namespace sluice {

/// A queue that allocates nothing while it is new, and nothing more once it has reached its working size.
/// std::deque does both.
template <class Item>
class Fifo : private boost::circular_buffer<Item> {
  using Base = boost::circular_buffer<Item>;

 public:
  using Base::begin;
  using Base::clear;
  using Base::empty;
  using Base::end;
  using Base::front;
  using Base::size;
  using Base::operator[];

  void push(Item item) {
    if (Base::full()) Base::set_capacity(std::max<std::size_t>(2 * Base::capacity(), 1));
    Base::push_back(std::move(item));
  }

  Item pop() {
    Item item = std::move(Base::front());
    Base::pop_front();
    return item;
  }
};

}  // namespace sluice

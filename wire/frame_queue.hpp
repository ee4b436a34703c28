#pragma once

#include <cstring>

#include "wire/frame.hpp"

namespace sluice {

/// A FIFO of frames, linked through the mbufs so that it never allocates.
class FrameQueue {
 public:
  FrameQueue() = default;
  FrameQueue(const FrameQueue&) = delete;
  FrameQueue& operator=(const FrameQueue&) = delete;
  FrameQueue(FrameQueue&& other) noexcept
      : head_(std::exchange(other.head_, nullptr)),
        tail_(other.tail_),
        bytes_(std::exchange(other.bytes_, 0)) {}
  FrameQueue& operator=(FrameQueue&&) = delete;
  ~FrameQueue() {
    while (!empty()) pop();
  }

  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] Bytes head_size() const { return head_->pkt_len; }

  void push(Frame frame) {
    bytes_ += frame.size();
    rte_mbuf* const mbuf = frame.release();
    if (empty()) {
      head_ = mbuf;
    } else {
      std::memcpy(&tail_->hash, &mbuf, kLinkSize);
    }
    tail_ = mbuf;
  }

  Frame pop() {
    Frame frame(head_);
    bytes_ -= frame.size();
    if (head_ == tail_) {
      head_ = nullptr;
    } else {
      std::memcpy(&head_, &head_->hash, kLinkSize);
      Frame::prefetch(head_);
    }
    return frame;
  }

 private:
  // The link borrows the hash field, which is the application's to use and lies in the first cache line.
  static constexpr std::size_t kLinkSize = sizeof(void*);
  static_assert(sizeof(rte_mbuf::hash) >= kLinkSize);

  rte_mbuf* head_ = nullptr;
  rte_mbuf* tail_ = nullptr;
  Bytes bytes_ = 0;
};

}  // namespace sluice

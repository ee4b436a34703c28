#pragma once

#include <rte_mbuf_core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/prefetch.hpp"
#include "core/units.hpp"
#include "wire/format/fabric_tag.hpp"
#include "wire/format/frame_view.hpp"

namespace sluice {

inline std::span<std::uint8_t> stored_bytes(const rte_mbuf* mbuf) {
  return {static_cast<std::uint8_t*>(mbuf->buf_addr) + mbuf->data_off, mbuf->data_len};
}

/// The one owner of an mbuf that holds an Ethernet frame, without its FCS.
///
/// A frame is whole or header-only. A header-only frame stores its headers and stands for a payload of zeros
/// followed by the right ICRC; whole_bytes() in icrc.hpp spells those out for anything that looks from
/// outside.
class Frame {
 public:
  Frame() = default;
  explicit Frame(rte_mbuf* mbuf) : mbuf_(mbuf) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  Frame(Frame&& other) noexcept : mbuf_(other.release()) {}
  Frame& operator=(Frame&& other) noexcept {
    rte_mbuf* const old = std::exchange(mbuf_, other.release());
    if (old != nullptr) free_mbuf(old);
    return *this;
  }
  ~Frame() {
    if (mbuf_ != nullptr) free_mbuf(mbuf_);
  }

  explicit operator bool() const { return mbuf_ != nullptr; }
  [[nodiscard]] rte_mbuf* mbuf() const { return mbuf_; }
  [[nodiscard]] rte_mbuf* release() { return std::exchange(mbuf_, nullptr); }

  [[nodiscard]] Bytes size() const { return mbuf_->pkt_len; }
  [[nodiscard]] bool is_whole() const { return mbuf_->data_len == mbuf_->pkt_len; }
  [[nodiscard]] std::uint8_t* data() const { return stored().data(); }
  [[nodiscard]] std::span<std::uint8_t> stored() const { return stored_bytes(mbuf_); }
  operator FrameView() const { return {stored(), size()}; }  // NOLINT(google-explicit-constructor)

  /// It lives in the mbuf's hash field, which is the application's to use.
  [[nodiscard]] FabricTag tag() const { return {mbuf_->hash.usr >> 1U, (mbuf_->hash.usr & 1U) != 0}; }
  static std::uint32_t tag_bits(const rte_mbuf& mbuf) { return mbuf.hash.usr; }
  void set_tag(FabricTag tag) const { mbuf_->hash.usr = tag.origin << 1U | (tag.is_flooded ? 1U : 0U); }

  /// What a SwitchAlgorithm sends along from switch to switch, as in a preamble. It is undefined unless one
  /// does.
  using AlgorithmTag = std::array<std::uint32_t, 4>;
  [[nodiscard]] AlgorithmTag algorithm_tag() const {
    AlgorithmTag tag{};
    std::copy_n(std::begin(mbuf_->dynfield1), tag.size(), tag.begin());
    return tag;
  }
  void set_algorithm_tag(const AlgorithmTag& tag) const {
    std::ranges::copy(tag, std::begin(mbuf_->dynfield1));
  }

  /// All that stays must be stored.
  void truncate(Bytes size) const { mbuf_->pkt_len = mbuf_->data_len = static_cast<std::uint16_t>(size); }

  /// Fetches the descriptor and the headers at once. Reading where the headers are would wait for the first
  /// of the two, so this assumes FramePool's layout; with any other it is merely useless.
  static void prefetch(const rte_mbuf* mbuf) {
    prefetch_to_read(mbuf);
    prefetch_to_read(mbuf + 1);
  }

  /// For a frame that ends here: its mbuf is the next to be written, and another core may hold a copy.
  static void prefetch_for_reuse(const rte_mbuf* mbuf) {
    prefetch_to_read(mbuf);
    prefetch_lines(mbuf + 1, 2);
  }

 private:
  static void free_mbuf(rte_mbuf* mbuf) noexcept;
  static void free_devices_mbuf(rte_mbuf* mbuf) noexcept;

  rte_mbuf* mbuf_ = nullptr;
};

}  // namespace sluice

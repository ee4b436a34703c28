#include <rte_ring.h>
#include <rte_ring_elem.h>

#include <bit>
#include <cstring>

#include "engine/live/live_port.hpp"

namespace sluice {
namespace {

/// One producer and one consumer, in ordinary memory, since EAL's is small and fixed.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class Ring {
 public:
  explicit Ring(unsigned frames) {
    const unsigned slots = std::bit_ceil(frames);
    // As rte_ring_get_memsize_elem() says, which DPDK 24.11 declares without C linkage.
    const std::size_t size = sizeof(rte_ring) + slots * sizeof(TimedFrame);
    ring_ = static_cast<rte_ring*>(::operator new(size, kAlignment));
    std::memset(static_cast<void*>(ring_), 0, size);  // takes the page faults now
    rte_ring_init(ring_, "cable", slots, RING_F_SP_ENQ | RING_F_SC_DEQ);
  }

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  ~Ring() {
    for (TimedFrame left{}; pop({&left, 1}) == 1;) (void)left.claim();
    ::operator delete(ring_, kAlignment);
  }

  void prepare_to_push() const {
    prefetch_to_read(&ring_->cons);
    for_each_line(ring_->prod.head, last_push_, [](const void* line) { prefetch_lines(line); });
  }

  void prepare_to_pop() const {
    prefetch_to_read(&ring_->prod);
    for_each_line(ring_->cons.head, last_pop_, [](const void* line) { prefetch_to_read(line); });
  }

  std::size_t push(std::span<const TimedFrame> frames) {
    return last_push_ = rte_ring_sp_enqueue_burst_elem(ring_, frames.data(), sizeof(TimedFrame),
                                                       static_cast<unsigned>(frames.size()), nullptr);
  }

  std::size_t pop(std::span<TimedFrame> into) {
    return last_pop_ = rte_ring_sc_dequeue_burst_elem(ring_, into.data(), sizeof(TimedFrame),
                                                      static_cast<unsigned>(into.size()), nullptr);
  }

 private:
  static constexpr std::align_val_t kAlignment{RTE_CACHE_LINE_SIZE};

  template <class Visit>
  void for_each_line(std::uint32_t first, std::uint32_t frames, Visit visit) const {
    const auto* const slots = reinterpret_cast<const TimedFrame*>(ring_ + 1);
    for (std::uint32_t ahead = 0; ahead < frames; ahead += RTE_CACHE_LINE_SIZE / sizeof(TimedFrame))
      visit(&slots[(first + ahead) & ring_->mask]);
  }

  rte_ring* ring_;
  // The next burst is likely to be as long. Each belongs to one end.
  alignas(128) std::uint32_t last_push_ = 0;
  alignas(128) std::uint32_t last_pop_ = 0;
};

class RingPort final : public LivePort {
 public:
  RingPort(std::shared_ptr<Ring> in, std::shared_ptr<Ring> out) : in_(std::move(in)), out_(std::move(out)) {}

  void prepare_to_receive() const override { in_->prepare_to_pop(); }
  void prepare_to_send() const override { out_->prepare_to_push(); }
  std::size_t receive(std::span<TimedFrame> into) override { return in_->pop(into); }
  std::size_t send(std::span<TimedFrame> frames) override { return out_->push(frames); }

 private:
  std::shared_ptr<Ring> in_;
  std::shared_ptr<Ring> out_;
};

}  // namespace

std::pair<std::unique_ptr<LivePort>, std::unique_ptr<LivePort>> make_ring_cable(unsigned frames_each_way) {
  const auto there = std::make_shared<Ring>(frames_each_way);
  const auto back = std::make_shared<Ring>(frames_each_way);
  return {std::make_unique<RingPort>(back, there), std::make_unique<RingPort>(there, back)};
}

}  // namespace sluice

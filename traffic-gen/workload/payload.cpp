#include "traffic-gen/workload/payload.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/random.hpp"

namespace sluice {
namespace {

static_assert(std::endian::native == std::endian::little,
              "words go on the wire least significant byte first");

constexpr std::size_t kWordSize = 4;

/// Odd, so that no weight vanishes in the product. It repeats only every 8 GiB.
std::uint32_t pattern(std::uint32_t index) { return (2 * index + 1) * 0x9E3779B1U; }

std::uint32_t word_index(const StepData& data, Bytes offset) {
  return static_cast<std::uint32_t>(static_cast<std::size_t>(data.position + offset) / kWordSize);
}

/// Summed over pieces, this telescopes to that of the whole only if they tile it.
std::uint64_t coverage_of(Bytes first, Bytes end) {
  return mix_bits(static_cast<std::uint64_t>(end)) - mix_bits(static_cast<std::uint64_t>(first));
}

}  // namespace

std::uint32_t input_weight(Rank rank) { return static_cast<std::uint32_t>(mix_bits(rank + 1)) | 1U; }

void RankPayload::read(const Step& send, Bytes offset, std::span<std::uint8_t> piece) const {
  if (send.data.source) {
    std::copy_n(results_.at(*send.data.source).begin() + offset, piece.size(), piece.begin());
    return;
  }
  std::uint32_t index = word_index(send.data, offset);
  for (std::size_t at = 0; at < piece.size(); at += kWordSize) {
    const std::uint32_t word = pattern(index++) * weight_;
    if (at + kWordSize <= piece.size()) {
      std::memcpy(&piece[at], &word, kWordSize);
    } else {
      std::memcpy(&piece[at], &word, piece.size() - at);
    }
  }
}

void RankPayload::finish_send(const Step& send) {
  if (send.data.source) results_.erase(*send.data.source);
}

void RankPayload::start_receive(StepId id, const Step& receive) {
  Receive& state = receives_[receive.message] = {id, receive.size, receive.data, {}};
  if (const auto early = early_.extract(receive.message)) {
    for (const EarlyPiece& piece : early.mapped()) apply(state, piece.stripe, piece.offset, piece.bytes);
  }
}

void RankPayload::write(MessageId message, Bytes offset, std::span<const std::uint8_t> piece,
                        std::uint32_t stripe) {
  if (const auto receive = receives_.find(message); receive != receives_.end()) {
    apply(receive->second, stripe, offset, piece);
  } else {
    early_[message].push_back({stripe, offset, {piece.begin(), piece.end()}});
  }
}

void RankPayload::apply(Receive& receive, std::uint32_t stripe, Bytes offset,
                        std::span<const std::uint8_t> piece) {
  offset += stripe_start(receive.size, stripe, stripes_);
  const Bytes end = offset + std::ssize(piece);
  receive.coverage += coverage_of(offset, end);
  if (piece.empty() || end > receive.size) return;

  words_.resize((piece.size() + kWordSize - 1) / kWordSize);
  std::memcpy(words_.data(), piece.data(), piece.size());
  const std::uint32_t first = word_index(receive.data, offset);
  if (receive.data.reduces) {
    const std::uint32_t own = weight_;
    std::uint32_t index = first;
    for (std::uint32_t& word : words_) word += pattern(index++) * own;
  }
  if (receive.data.expected_weight) {
    const std::uint32_t weight = *receive.data.expected_weight;
    const auto whole_words = static_cast<std::uint32_t>(piece.size() / kWordSize);
    std::uint32_t wrong = 0;
    std::uint32_t index = first;
    for (const std::uint32_t word : std::span(words_).first(whole_words)) {
      wrong += word != pattern(index++) * weight ? 1 : 0;
    }
    if (const std::size_t tail = piece.size() % kWordSize; tail != 0) {
      const std::uint32_t expected = pattern(index) * weight;
      wrong += std::memcmp(&words_.back(), &expected, tail) != 0 ? 1 : 0;
    }
    wrong_ += wrong;
  }
  if (receive.data.is_forwarded) {
    receive.result.resize(static_cast<std::size_t>(receive.size));
    std::memcpy(&receive.result[static_cast<std::size_t>(offset)], words_.data(), piece.size());
  }
}

void RankPayload::finish_receive(MessageId message) {
  const auto entry = receives_.extract(message);
  Receive& receive = entry.mapped();
  if (receive.coverage != coverage_of(0, receive.size)) ++wrong_;
  if (!receive.data.is_forwarded) return;
  receive.result.resize(static_cast<std::size_t>(receive.size));
  results_[receive.id] = std::move(receive.result);
}

}  // namespace sluice

#pragma once

#include "switch/policy/switch_settings.hpp"

namespace sluice {

/// How much of the shared pool one queue may take. The switch keeps the accounts, and sends the pauses.
class BufferPolicy {
 public:
  virtual ~BufferPolicy() = default;

  /// Called at the start, and when the settings change.
  virtual void configure(const SwitchSettings& /*settings*/) {}

  // `free` is what the pool has left.

  /// What one ingress port and lossless priority may hold beyond switch.reserved, before it is paused.
  virtual Bytes pause_threshold(QueueId ingress, Bytes free, const SwitchView& view) = 0;
  /// The longest that a lossy queue may be and still take a frame.
  virtual Bytes drop_threshold(QueueId egress, Bytes free, const SwitchView& view) = 0;

  /// While a pool of that size holds no more than this in all, neither threshold is reached. The switch then
  /// saves the calls.
  [[nodiscard]] virtual Bytes uncontested(Bytes /*pool*/) const { return 0; }
};

/// Choudhury and Hahne (1998): a fixed multiple of what is free.
class DynamicThreshold final : public BufferPolicy {
 public:
  void configure(const SwitchSettings& settings) override {
    alpha_ = settings.buffer.alpha;
    lossy_alpha_ = settings.buffer.lossy_alpha;
  }

  Bytes pause_threshold(QueueId /*ingress*/, Bytes free, const SwitchView& /*view*/) override {
    return static_cast<Bytes>(alpha_ * static_cast<double>(free));
  }

  Bytes drop_threshold(QueueId /*egress*/, Bytes free, const SwitchView& /*view*/) override {
    return static_cast<Bytes>(lossy_alpha_ * static_cast<double>(free));
  }

  [[nodiscard]] Bytes uncontested(Bytes pool) const override {
    const double least = std::min(alpha_, lossy_alpha_);
    return static_cast<Bytes>(static_cast<double>(pool) * least / (1 + least)) - 1;  // 1 for rounding
  }

 private:
  double alpha_ = 0;
  double lossy_alpha_ = 0;
};

}  // namespace sluice

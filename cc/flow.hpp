// What controllers, path choosers and receivers know of a flow, which is one queue pair.
#pragma once

#include "cc/component.hpp"
#include "core/ports.hpp"

namespace sluice {

struct FlowIdentity {
  std::uint32_t source = 0;  ///< a host's number
  std::uint32_t destination = 0;
  std::uint32_t queue_pair = 0;  ///< its number at the source
  Priority priority = 0;
};

/// Payload, over all the messages that a flow has been given so far.
struct Backlog {
  Bytes size = 0;
  Bytes unsent = 0;  ///< with what is to be sent again. In Controller::on_send(), after that packet
  Bytes unacknowledged = 0;
};

/// What an algorithm may read of its flow at the sender, and do. It lasts as long as the flow.
class SenderAccess {
 public:
  SenderAccess() = default;
  SenderAccess(const SenderAccess&) = delete;
  SenderAccess& operator=(const SenderAccess&) = delete;
  virtual ~SenderAccess() = default;

  [[nodiscard]] virtual Backlog backlog() const = 0;
  /// How many flows of its NIC have data to send.
  [[nodiscard]] virtual int waiting_flows() const = 0;
  /// Sends a small frame to Receiver::on_notice(), in the class of CNPs. It takes its time, and can be lost.
  virtual void send_notice(Time now, const Tag& content) = 0;
};

}  // namespace sluice

// Connections through the RDMA connection manager (librdmacm), which is the only way to make one on iWARP.
#pragma once

#include <functional>
#include <set>
#include <span>

#include "traffic-gen/verbs/queue_pairs.hpp"

struct rdma_event_channel;
struct rdma_cm_event;

namespace sluice {

class ConnectionManager {
 public:
  /// One end of a connection that is to be made. The requester's end is the active one: on iWARP that must
  /// send first (RFC 5044, section 7.1.2), and a responder's end only ever answers.
  struct Wish {
    Connection connection;  ///< with the peer's real address, and the numbers of Job::qp_number()
    std::uint16_t remote_port;
    std::function<void(rdma_cm_id*)> make_queue_pair;
  };

  /// Listens at the address of `own`, on any free port. On iWARP, all that it accepts answers in
  /// `traffic_class`; on RoCE that comes with each request. Throws InputError.
  ConnectionManager(const RdmaPort& port, Gid own, std::uint8_t traffic_class);
  ConnectionManager(const ConnectionManager&) = delete;
  ConnectionManager& operator=(const ConnectionManager&) = delete;
  /// The queue pairs must have gone.
  ~ConnectionManager();

  /// librdmacm opens the device for itself, and its queue pairs must belong to that.
  [[nodiscard]] ibv_context* context() const;
  [[nodiscard]] std::uint16_t port() const;

  /// Returns when all are established, and otherwise throws RunError. So may `while_waiting`.
  void connect(std::span<const Wish> wishes, Time patience, const std::function<void()>& while_waiting);

 private:
  using Id = VerbsOwner<rdma_cm_id>;

  /// Null if it cannot.
  [[nodiscard]] Id make_id() const;
  void start(const Wish& wish, Time patience);
  /// Returns the wish that the event fulfils, if any.
  const Wish* handle(const rdma_cm_event& event, std::span<const Wish> wishes, Time patience);
  void accept(const rdma_cm_event& request, std::span<const Wish> wishes);

  Gid own_;
  std::unique_ptr<rdma_event_channel, void (*)(rdma_event_channel*)> events_;
  Id listener_;
  std::vector<Id> ids_;
  std::map<const rdma_cm_id*, const Wish*> under_way_;
  std::set<std::uint32_t> accepted_;
};

}  // namespace sluice

// The libibverbs objects of a run, each with one owner. Making one throws InputError, and using one RunError.
#pragma once

#include <infiniband/verbs.h>

#include <span>

#include "traffic-gen/setup/connection.hpp"
#include "traffic-gen/verbs/rdma_device.hpp"
#include "traffic-gen/verbs/staged_channel.hpp"

namespace sluice {

template <class Object>
using VerbsOwner = std::unique_ptr<Object, int (*)(Object*)>;

/// A protection domain, and the one completion queue that all its queue pairs share.
class VerbsDomain {
 public:
  VerbsDomain(const RdmaPort& port, std::size_t most_completions);

  [[nodiscard]] const RdmaPort& port() const { return port_; }
  [[nodiscard]] ibv_pd* protection() const { return protection_.get(); }
  [[nodiscard]] ibv_cq* completions() const { return completions_.get(); }

  [[nodiscard]] std::span<ibv_wc> poll(std::span<ibv_wc> into) const;
  /// Asks for the next completion to end a sleep(). Poll once more after it, or one could be missed.
  void arm() const;
  void sleep(Time longest) const;

 private:
  const RdmaPort& port_;
  VerbsOwner<ibv_pd> protection_;
  VerbsOwner<ibv_comp_channel> events_;
  VerbsOwner<ibv_cq> completions_;
};

class RegisteredBuffer {
 public:
  RegisteredBuffer(const VerbsDomain& domain, Bytes size, bool peer_writes, bool relaxed_ordering);

  [[nodiscard]] std::span<std::uint8_t> bytes() { return bytes_; }
  [[nodiscard]] const ibv_mr& region() const { return *region_; }

 private:
  std::vector<std::uint8_t> bytes_;
  VerbsOwner<ibv_mr> region_;
};

/// An RC queue pair that carries WRITEs one way.
class VerbsQueuePair {
 public:
  /// For the immediate data. Should they run out, the sender is told to wait.
  static constexpr int kReceives = 128;

  /// Its completions carry `id`.
  VerbsQueuePair(const VerbsDomain& domain, Role role, int most_writes, std::uint64_t id);

  [[nodiscard]] std::uint32_t number() const { return queue_pair_->qp_num; }
  /// Takes its addresses, its peer's number and its timeout from `connection`.
  void connect(const Connection& connection, const Gid& own);

  void post_write(const StagedWrite& write, const RegisteredBuffer& from, const Endpoint& to);
  void post_receive();

 private:
  const RdmaPort& port_;
  std::uint64_t id_;
  VerbsOwner<ibv_qp> queue_pair_;
};

}  // namespace sluice

// The libibverbs objects of a run, each with one owner. Making one throws InputError, and using one RunError.
#pragma once

#include <infiniband/verbs.h>

#include <span>

#include "traffic-gen/setup/connection.hpp"
#include "traffic-gen/verbs/rdma_device.hpp"

namespace sluice {

template <class Object>
using VerbsOwner = std::unique_ptr<Object, int (*)(Object*)>;

/// After a timeout. For "receiver not ready", it means for ever.
inline constexpr int kMostVerbsRetries = 7;
/// The first n for which 4.096 us x 2^n is at least that long. 0 would mean for ever.
std::uint8_t timeout_code(Time timeout);
/// The job's DSCP, with ECT(0).
std::uint8_t traffic_class_of(const NicSettings& settings, Priority priority);

/// A protection domain, and the one completion queue that all its queue pairs share.
class VerbsDomain {
 public:
  /// `context` is of the port's device, and must outlive it.
  VerbsDomain(const RdmaPort& port, ibv_context* context, std::size_t most_completions);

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
  RegisteredBuffer(const VerbsDomain& domain, Bytes size, unsigned access);

  [[nodiscard]] std::span<std::uint8_t> bytes() { return bytes_; }
  [[nodiscard]] const ibv_mr& region() const { return *region_; }
  [[nodiscard]] ibv_sge part(Bytes offset, Bytes size) const {
    return {reinterpret_cast<std::uintptr_t>(region_->addr) + static_cast<std::uint64_t>(offset),
            static_cast<std::uint32_t>(size), region_->lkey};
  }

 private:
  std::vector<std::uint8_t> bytes_;
  VerbsOwner<ibv_mr> region_;
};

/// An RC queue pair.
class VerbsQueuePair {
 public:
  /// The most that it has of each at once.
  struct Shape {
    int sends = 0;
    int receives = 0;
    int parts = 1;        ///< in one request
    int reads = 0;        ///< its own, or its peer's
    unsigned access = 0;  ///< for its peer
  };

  /// The list ends before the first that is empty.
  using Parts = std::array<ibv_sge, 2>;
  struct Request {
    ibv_wr_opcode opcode;
    Parts parts{};
    std::uint32_t immediate = 0;
    std::uint64_t address = 0;
    std::uint32_t key = 0;
    bool is_signalled = true;
  };

  /// Its completions carry `id`. Unless `managed` is null, that connects it, and must outlive it.
  VerbsQueuePair(const VerbsDomain& domain, const Shape& shape, std::uint64_t id, rdma_cm_id* managed);

  [[nodiscard]] std::uint32_t number() const { return queue_pair_->qp_num; }
  /// Takes its addresses, its peer's number and its timeout from `connection`.
  void connect(const Connection& connection, const Gid& own);

  void post_send(Request request);
  void post_receive(Parts parts);

 private:
  const RdmaPort& port_;
  std::uint64_t id_;
  std::uint8_t reads_;
  std::unique_ptr<ibv_qp, std::function<void(ibv_qp*)>> queue_pair_;
};

}  // namespace sluice

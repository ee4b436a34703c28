#include "traffic-gen/verbs/queue_pairs.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

#include <bit>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

/// Some providers return it negated.
std::string cause_of(int error) { return std::generic_category().message(std::abs(error)); }

template <class Object>
VerbsOwner<Object> own(Object* object, int (*destroy)(Object*), std::string_view what) {
  if (object != nullptr) return {object, destroy};
  const int error = errno;
  std::string problem = fmt::format("cannot {}: {}", what, cause_of(error));
  if (rlimit limit{}; (error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                      limit.rlim_cur != RLIM_INFINITY) {
    problem += fmt::format(
        ". The limit on locked memory is {}; raise it with `ulimit -l unlimited`, or lower verbs.piece or "
        "verbs.depth",
        format_size(static_cast<Bytes>(limit.rlim_cur)));
  }
  throw InputError(problem);
}

void require(int error, std::string_view what) {
  if (error != 0) throw RunError(fmt::format("cannot {}: {}", what, cause_of(error)));
}

ibv_qp* create_queue_pair(const VerbsDomain& domain, const VerbsQueuePair::Shape& shape,
                          rdma_cm_id* managed) {
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = domain.completions();
  wanted.cap.max_send_wr = static_cast<std::uint32_t>(std::max(shape.sends, 1));
  wanted.cap.max_recv_wr = static_cast<std::uint32_t>(std::max(shape.receives, 1));
  wanted.cap.max_send_sge = wanted.cap.max_recv_sge = static_cast<std::uint32_t>(shape.parts);
  wanted.qp_type = IBV_QPT_RC;
  if (managed == nullptr) return ibv_create_qp(domain.protection(), &wanted);
  return rdma_create_qp(managed, domain.protection(), &wanted) == 0 ? managed->qp : nullptr;
}

/// Some NICs take a length of 0 for 2 GiB.
int count_of(const VerbsQueuePair::Parts& parts) {
  return static_cast<int>(std::ranges::find(parts, 0U, &ibv_sge::length) - parts.begin());
}

}  // namespace

std::uint8_t timeout_code(Time timeout) {
  std::uint8_t code = 1;
  while (code < 31 && 4096ns * (std::int64_t{1} << code) < timeout) ++code;
  return code;
}

std::uint8_t traffic_class_of(const NicSettings& settings, Priority priority) {
  return static_cast<std::uint8_t>(settings.dscp_for(priority) << 2U | kEcnCapable);
}

VerbsDomain::VerbsDomain(const RdmaPort& port, ibv_context* context, std::size_t most_completions)
    : port_(port),
      protection_(own(ibv_alloc_pd(context), ibv_dealloc_pd, "make a protection domain")),
      events_(own(ibv_create_comp_channel(context), ibv_destroy_comp_channel, "make a completion channel")),
      completions_(own(ibv_create_cq(context, static_cast<int>(most_completions), nullptr, events_.get(), 0),
                       ibv_destroy_cq,
                       fmt::format("make a completion queue of {} entries", most_completions))) {}

std::span<ibv_wc> VerbsDomain::poll(std::span<ibv_wc> into) const {
  const int count = ibv_poll_cq(completions(), static_cast<int>(into.size()), into.data());
  if (count < 0) throw RunError("cannot poll the completion queue");
  return into.first(static_cast<std::size_t>(count));
}

void VerbsDomain::arm() const { require(ibv_req_notify_cq(completions(), 0), "ask for a completion event"); }

void VerbsDomain::sleep(Time longest) const {
  pollfd wanted{events_->fd, POLLIN, 0};
  const timespec timeout{longest / 1s, longest % 1s / 1ns};
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  if (ppoll(&wanted, 1, &timeout, nullptr) > 0 && ibv_get_cq_event(events_.get(), &queue, &context) == 0)
    ibv_ack_cq_events(queue, 1);
}

RegisteredBuffer::RegisteredBuffer(const VerbsDomain& domain, Bytes size, unsigned access)
    : bytes_(static_cast<std::size_t>(size)), region_(nullptr, ibv_dereg_mr) {
  const std::string what = fmt::format("register a buffer of {}", format_size(size));
  region_ = own(ibv_reg_mr(domain.protection(), bytes_.data(), bytes_.size(), access), ibv_dereg_mr, what);
}

VerbsQueuePair::VerbsQueuePair(const VerbsDomain& domain, const Shape& shape, std::uint64_t id,
                               rdma_cm_id* managed)
    : port_(domain.port()),
      id_(id),
      reads_(static_cast<std::uint8_t>(shape.reads)),
      queue_pair_(own(create_queue_pair(domain, shape, managed), ibv_destroy_qp, "make a queue pair")) {
  if (managed != nullptr) {
    queue_pair_.get_deleter() = [managed](ibv_qp* /*its own*/) { rdma_destroy_qp(managed); };
    return;
  }
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_INIT;
  state.port_num = port_.number();
  state.qp_access_flags = shape.access;
  require(ibv_modify_qp(queue_pair_.get(), &state,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "initialise a queue pair");
}

void VerbsQueuePair::connect(const Connection& connection, const Gid& own) {
  const NicSettings& settings = connection.sender->settings;
  const Gid remote{.bytes = gid_of(connection.remote, !own.is_ipv4())};
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_RTR;
  state.path_mtu = static_cast<ibv_mtu>(std::countr_zero(static_cast<unsigned>(settings.mtu / 128)));
  state.dest_qp_num = connection.remote_qp;
  state.rq_psn = state.sq_psn = Psn(settings.first_psn).bits();
  state.max_dest_rd_atomic = state.max_rd_atomic = reads_;
  state.min_rnr_timer = 7;  // 0.12 ms
  state.ah_attr.is_global = 1;
  state.ah_attr.port_num = port_.number();
  state.ah_attr.sl = static_cast<std::uint8_t>(connection.priority);
  std::ranges::copy(remote.bytes, &state.ah_attr.grh.dgid.raw[0]);
  state.ah_attr.grh.sgid_index = static_cast<std::uint8_t>(own.index);
  state.ah_attr.grh.hop_limit = 64;
  state.ah_attr.grh.traffic_class = traffic_class_of(settings, connection.priority);
  // The kernel looks for the peer's MAC address here, for a second. An emulated NIC may need longer to start.
  int error = ETIMEDOUT;
  for (int tries = 0; tries < 10 && error == ETIMEDOUT; ++tries) {
    error = ibv_modify_qp(queue_pair_.get(), &state,
                          IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  }
  require(error, "reach " + remote.address());

  state.qp_state = IBV_QPS_RTS;
  state.timeout = timeout_code(connection.timeout);
  state.retry_cnt = static_cast<std::uint8_t>(std::min(settings.retry_limit, kMostVerbsRetries));
  state.rnr_retry = kMostVerbsRetries;
  require(ibv_modify_qp(queue_pair_.get(), &state,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC),
          "start a queue pair");
}

void VerbsQueuePair::post_send(Request request) {
  ibv_send_wr work{};
  work.wr_id = id_;
  work.sg_list = request.parts.data();
  work.num_sge = count_of(request.parts);
  work.opcode = request.opcode;
  work.send_flags = request.is_signalled ? IBV_SEND_SIGNALED : 0;
  work.imm_data = htobe32(request.immediate);
  work.wr.rdma.remote_addr = request.address;
  work.wr.rdma.rkey = request.key;
  ibv_send_wr* refused = nullptr;
  require(ibv_post_send(queue_pair_.get(), &work, &refused), "post a work request");
}

void VerbsQueuePair::post_receive(Parts parts) {
  ibv_recv_wr request{};
  request.wr_id = id_;
  request.sg_list = parts.data();
  request.num_sge = count_of(parts);
  ibv_recv_wr* refused = nullptr;
  require(ibv_post_recv(queue_pair_.get(), &request, &refused), "post a receive");
}

}  // namespace sluice

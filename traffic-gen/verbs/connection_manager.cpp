#include "traffic-gen/verbs/connection_manager.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

using Wish = ConnectionManager::Wish;

std::string last_error() { return std::generic_category().message(errno); }

Gid remote_of(const Wish& wish, const Gid& own) {
  return {.bytes = gid_of(wish.connection.remote, !own.is_ipv4()), .interface = own.interface};
}

[[noreturn]] void fail_to_connect(const Wish& wish, const Gid& own, const std::string& cause) {
  throw RunError(fmt::format("the connection manager cannot connect to host{} at {}: {}",
                             wish.connection.remote_host, remote_of(wish, own).address(), cause));
}

std::string cause_in(const rdma_cm_event& event) {
  if (event.event == RDMA_CM_EVENT_ADDR_ERROR) return "the address does not resolve; can you ping it?";
  if (event.event == RDMA_CM_EVENT_REJECTED) return "it was refused";
  if (event.event == RDMA_CM_EVENT_UNREACHABLE) return "there is no answer";
  return rdma_event_str(event.event) +
         (event.status < 0 ? ", " + std::generic_category().message(-event.status) : "");
}

bool set_option(rdma_cm_id* id, int option, std::uint8_t value) {
  return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof value) == 0;
}

/// Both ends offer the same, so that neither's limit on READs lowers the other's.
rdma_conn_param parameters_of(const Connection& connection) {
  const NicSettings& settings = connection.sender->settings;
  rdma_conn_param parameters{};
  parameters.responder_resources = parameters.initiator_depth =
      static_cast<std::uint8_t>(connection.operation == RdmaOperation::kRead ? settings.max_reads : 1);
  parameters.retry_count = static_cast<std::uint8_t>(std::min(settings.retry_limit, kMostVerbsRetries));
  parameters.rnr_retry_count = kMostVerbsRetries;
  return parameters;
}

}  // namespace

ConnectionManager::ConnectionManager(const RdmaPort& port, Gid own, std::uint8_t traffic_class)
    : own_(std::move(own)),
      events_(rdma_create_event_channel(), rdma_destroy_event_channel),
      listener_(nullptr, rdma_destroy_id) {
  if (!events_) throw_without_manager();
  listener_ = make_id();
  SocketAddress address = own_.socket_address(0);
  const auto fail = [&] {
    throw InputError(
        fmt::format("the connection manager cannot listen at {}: {}", own_.address(), last_error()));
  };
  if (!listener_ || !set_option(listener_.get(), RDMA_OPTION_ID_TOS, traffic_class) ||
      rdma_bind_addr(listener_.get(), address.get()) != 0)
    fail();
  if (!port.is_at(*listener_))
    throw InputError(
        fmt::format("the connection manager takes {} for an address of {}, not of {}", own_.address(),
                    listener_->verbs != nullptr ? ibv_get_device_name(listener_->verbs->device) : "no device",
                    port.name()));
  constexpr int kLargestBacklog = 1024;
  if (rdma_listen(listener_.get(), kLargestBacklog) != 0) fail();
}

ConnectionManager::~ConnectionManager() = default;

ibv_context* ConnectionManager::context() const { return listener_->verbs; }

std::uint16_t ConnectionManager::port() const { return be16toh(rdma_get_src_port(listener_.get())); }

ConnectionManager::Id ConnectionManager::make_id() const {
  rdma_cm_id* id = nullptr;
  return {rdma_create_id(events_.get(), &id, nullptr, RDMA_PS_TCP) == 0 ? id : nullptr, rdma_destroy_id};
}

void ConnectionManager::connect(std::span<const Wish> wishes, Time patience,
                                const std::function<void()>& while_waiting) {
  std::set<const Wish*> missing;
  for (const Wish& wish : wishes) {
    missing.insert(&wish);
    if (wish.connection.role == Role::kRequester) start(wish, patience);
  }
  for (auto last_news = std::chrono::steady_clock::now(); !missing.empty();) {
    if (pollfd wanted{events_->fd, POLLIN, 0}; poll(&wanted, 1, 100) <= 0) {
      while_waiting();
      if (std::chrono::steady_clock::now() - last_news > patience)
        fail_to_connect(**missing.begin(), own_, "nothing has happened for " + format_time(patience));
      continue;
    }
    rdma_cm_event* event = nullptr;
    if (rdma_get_cm_event(events_.get(), &event) != 0)
      throw RunError("cannot hear from the connection manager: " + last_error());
    const VerbsOwner<rdma_cm_event> acknowledger(event, rdma_ack_cm_event);
    if (missing.erase(handle(*event, wishes, patience)) > 0) last_news = std::chrono::steady_clock::now();
  }
  under_way_.clear();
}

void ConnectionManager::start(const Wish& wish, Time patience) {
  rdma_cm_id* const id = ids_.emplace_back(make_id()).get();
  SocketAddress from = own_.socket_address(0);
  SocketAddress to = remote_of(wish, own_).socket_address(wish.remote_port);
  if (id == nullptr ||
      !set_option(id, RDMA_OPTION_ID_TOS,
                  traffic_class_of(wish.connection.sender->settings, wish.connection.priority)) ||
      rdma_resolve_addr(id, from.get(), to.get(), static_cast<int>(earlier(patience / 2, 10s) / 1ms)) != 0)
    fail_to_connect(wish, own_, last_error());
  under_way_[id] = &wish;
}

const Wish* ConnectionManager::handle(const rdma_cm_event& event, std::span<const Wish> wishes,
                                      Time patience) {
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    accept(event, wishes);
    return nullptr;
  }
  const auto entry = under_way_.find(event.id);
  if (entry == under_way_.end()) return nullptr;
  const Wish& wish = *entry->second;
  if (event.event == RDMA_CM_EVENT_ESTABLISHED) return &wish;

  bool goes_on = false;
  if (event.event == RDMA_CM_EVENT_ADDR_RESOLVED) {
    goes_on = set_option(event.id, RDMA_OPTION_ID_ACK_TIMEOUT, timeout_code(wish.connection.timeout)) &&
              rdma_resolve_route(event.id, static_cast<int>(earlier(patience / 2, 10s) / 1ms)) == 0;
  } else if (event.event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
    wish.make_queue_pair(event.id);
    const Be32 name = wish.connection.remote_qp;  // tells the listener which of its connections this is
    rdma_conn_param parameters = parameters_of(wish.connection);
    parameters.private_data = &name;
    parameters.private_data_len = sizeof name;
    goes_on = rdma_connect(event.id, &parameters) == 0;
  } else {
    fail_to_connect(wish, own_, cause_in(event));
  }
  if (!goes_on) fail_to_connect(wish, own_, last_error());
  return nullptr;
}

void ConnectionManager::accept(const rdma_cm_event& request, std::span<const Wish> wishes) {
  ids_.emplace_back(request.id, rdma_destroy_id);
  const rdma_conn_param& theirs = request.param.conn;
  const auto is_meant = [&](const Wish& wish) {
    return wish.connection.role == Role::kResponder && theirs.private_data_len >= sizeof(Be32) &&
           wish.connection.local_qp == *static_cast<const Be32*>(theirs.private_data);
  };
  const auto wish = std::ranges::find_if(wishes, is_meant);
  if (wish == wishes.end() || !accepted_.insert(wish->connection.local_qp).second) {
    rdma_reject(request.id, nullptr, 0);  // a stranger
    return;
  }
  under_way_[request.id] = &*wish;
  wish->make_queue_pair(request.id);
  rdma_conn_param parameters = parameters_of(wish->connection);
  if (!set_option(request.id, RDMA_OPTION_ID_ACK_TIMEOUT, timeout_code(wish->connection.timeout)) ||
      rdma_accept(request.id, &parameters) != 0)
    fail_to_connect(*wish, own_, last_error());
}

}  // namespace sluice

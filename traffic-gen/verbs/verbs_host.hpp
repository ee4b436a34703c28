#pragma once

#include "traffic-gen/setup/job.hpp"
#include "traffic-gen/setup/peer_info.hpp"
#include "traffic-gen/verbs/rdma_device.hpp"

namespace sluice {

class ConnectionManager;
class VerbsDomain;
struct VerbsTotals;

/// Runs one host's ranks on a real RDMA NIC, as Host does on an emulated one.
class VerbsHost {
 public:
  struct Config {
    HostId host;
    Gid gid;
    VerbsSettings settings;
    Time shortest_timeout;
  };

  /// Makes its queue pairs and buffers. The port and the jobs must outlive it. Throws InputError.
  VerbsHost(const RdmaPort& port, const std::vector<Job>& jobs, Config config);
  VerbsHost(const VerbsHost&) = delete;
  VerbsHost& operator=(const VerbsHost&) = delete;
  ~VerbsHost();

  [[nodiscard]] PeerInfo info() const;
  // From here on they throw RunError.
  /// `while_waiting` may throw to end it. A peer of the wrong kind is an InputError.
  void connect(const PeerInfos& peer_infos, const std::function<void()>& while_waiting);

  /// Handles completions and what is due, and says whether there were any. The jobs' clock starts at 0.
  bool poll(Time now);
  /// Until a completion comes or a rank's timer is due, but at most for `longest`.
  void sleep(Time now, Time longest);

  /// In the order of the jobs.
  void for_each_rank(const std::function<void(const Job&, Rank, RankRunner&)>& visit);
  [[nodiscard]] Bytes bytes_delivered() const;
  [[nodiscard]] Bytes bytes_acknowledged() const;

 private:
  class Member;
  class Channel;

  Config config_;
  bool is_iwarp_;
  std::unique_ptr<ConnectionManager> manager_;  // if it uses one
  std::unique_ptr<VerbsDomain> domain_;
  std::unique_ptr<VerbsTotals> totals_;
  std::vector<std::unique_ptr<Member>> members_;
  std::vector<std::unique_ptr<Channel>> channels_;
  bool is_armed_ = false;
};

}  // namespace sluice

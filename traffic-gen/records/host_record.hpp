#pragma once

#include "core/variable_log.hpp"
#include "traffic-gen/records/flow_record.hpp"
#include "traffic-gen/records/flow_sample.hpp"
#include "traffic-gen/records/nic_counters.hpp"
#include "traffic-gen/records/sender_record.hpp"
#include "traffic-gen/records/stream_record.hpp"
#include "traffic-gen/workload/rank_record.hpp"

namespace sluice {

struct RankId {
  std::uint32_t job = 0;  ///< an index into Experiment::jobs
  Rank rank = 0;
};

/// A rank's own record, and what its host knows of it.
struct PlacedRank : RankRecord {
  RankId id{};
  std::optional<SenderRecord> sender{};  ///< a real NIC does not tell
  std::vector<HostId> silent_hosts{};    ///< on real ports, those whose answer it needs before it starts
  std::map<Rank, StreamCount> streams_to{};
  std::map<Rank, StreamArrivals> streams_from{};

  template <class Archive>
  void serialize(Archive& archive) {
    RankRecord::serialize(archive);
    archive(id, sender, silent_hosts, streams_to, streams_from);
  }
};

/// A host at the end of a run, apart from its ports.
struct HostRecord {
  NicCounters counters{};
  std::vector<PlacedRank> ranks{};  ///< in the order of their jobs, which is that of their QP numbers
  std::vector<FlowRecord> flows{};
  Time sample_period = kNever;
  std::vector<FlowSample> samples{};
  std::vector<VariableLog> receivers{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(counters, ranks, flows, sample_period, samples, receivers);
  }
};

}  // namespace sluice

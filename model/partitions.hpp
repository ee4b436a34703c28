#pragma once

#include <string>
#include <vector>

#include "traffic-gen/setup/job.hpp"
#include "traffic-gen/setup/servers.hpp"
#include "wire/format/partition.hpp"

namespace sluice {

/// One [[partition]] of a scenario.
struct PartitionSettings {
  std::string name;
  std::optional<PartitionKey> key;
  std::optional<std::vector<HostId>> hosts;
  std::optional<std::vector<HostId>> limited;

  void declare(Settings& settings);
};

/// Who belongs to which partition. A host that is in none is a full member of the default one.
class Partitions {
 public:
  /// Throws SettingError.
  void add(const PartitionSettings& settings, HostId host_count);

  [[nodiscard]] bool empty() const { return tables_.empty(); }
  [[nodiscard]] const PartitionTable& of(HostId host) const { return tables_[host]; }

  /// What each rank puts in its packets. Throws SettingError.
  [[nodiscard]] std::vector<PartitionKey> keys_for(const Job& job, const Servers& servers) const;
  /// In words, the first of the job's connections that the switches will not let through.
  [[nodiscard]] std::optional<std::string> obstacle_to(const Job& job, const Servers& servers) const {
    return empty() ? std::nullopt : obstacle_in(job.partition_keys.front() & kDefaultPartition, job, servers);
  }

 private:
  [[nodiscard]] PartitionKey key_of(HostId host, PartitionKey partition) const {
    return of(host).has(partition) ? partition : partition | kFullMember;
  }
  [[nodiscard]] std::optional<std::string> obstacle_in(PartitionKey partition, const Job& job,
                                                       const Servers& servers) const;

  std::vector<std::string> names_;
  std::vector<PartitionKey> keys_;
  std::vector<PartitionTable> tables_;  // by host
  std::vector<bool> is_named_;          // likewise
};

}  // namespace sluice

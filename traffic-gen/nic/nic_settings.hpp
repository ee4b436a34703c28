#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cc/controller.hpp"
#include "core/settings.hpp"
#include "wire/roce_builder.hpp"
#include "wire/scheduler.hpp"

namespace sluice {

enum class Transport { kRc, kRcOutOfOrder };
enum class IpVersion { kV4, kV6 };

/// The [nic] section of a scenario. A connection follows its sender's settings, and its receiver's for CNPs.
struct NicSettings {
  Bytes mtu = 4096;
  Transport transport = Transport::kRc;
  std::string cc = "dcqcn";
  std::string paths = "single";
  std::uint32_t qps = 1;
  IpVersion ip = IpVersion::kV4;
  std::optional<int> vlan;
  std::optional<int> dscp;
  int ack_every = 16;
  std::optional<Bytes> window;
  std::optional<Time> timeout;
  int retry_limit = 7;
  std::optional<Time> reorder_window;
  Sequence first_psn = 0;
  std::optional<Time> cnp_interval;
  Time cnp_delay{};
  int cnp_priority = 6;
  int cnp_dscp = 48;
  SchedulerSettings scheduler;

  void declare(Settings& settings);

  [[nodiscard]] Encapsulation encapsulation() const { return {ip == IpVersion::kV6, vlan}; }
  [[nodiscard]] unsigned dscp_for(Priority priority) const;
  [[nodiscard]] Bytes largest_frame() const {
    return encapsulation().frame_size(Opcode::kWriteOnlyImmediate, mtu);
  }
};

/// A NIC's settings, and the algorithm that they name with its own.
struct NicProfile {
  NicSettings settings;
  std::shared_ptr<const Algorithm> algorithm;
};

}  // namespace sluice

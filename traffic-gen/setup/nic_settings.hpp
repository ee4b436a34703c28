#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cc/controller.hpp"
#include "cc/path_chooser.hpp"
#include "core/settings.hpp"
#include "traffic-gen/setup/transport.hpp"
#include "wire/format/roce_route.hpp"
#include "wire/port/scheduler_settings.hpp"

namespace sluice {

enum class Routing { kHash, kSrv6 };
enum class IpVersion { kV4, kV6 };
enum class BaseRtt { kPath, kLongest };

/// The [nic] section of a scenario. A connection follows its sender's settings, and its receiver's for CNPs.
struct NicSettings {
  Bytes mtu = 4096;
  Chosen<TransportKind> transport{"rc"};
  std::optional<std::string> cc;
  std::optional<std::string> paths;
  Routing routing = Routing::kHash;
  std::uint32_t qps = 1;
  IpVersion ip = IpVersion::kV4;
  std::optional<int> vlan;
  std::optional<int> dscp;
  std::optional<int> ack_every;
  std::optional<Bytes> window;
  bool window_follows_rate = false;
  int max_reads = 16;
  BaseRtt base_rtt = BaseRtt::kPath;
  std::optional<Time> timeout;
  int retry_limit = 7;
  std::optional<Time> reorder_window;
  Sequence first_psn = 0;
  std::optional<Time> cnp_interval;
  Time cnp_delay{};
  int cnp_priority = 6;
  int cnp_dscp = 48;
  SchedulerSettings scheduler;
  std::optional<Rate> receive_rate;
  Bytes receive_buffer = 512 * kKiB;
  // Not settings.
  bool carries_telemetry = false;  ///< the controller asks for it
  bool is_on_credits = false;      ///< its switch has InfiniBand's flow control

  void declare(Settings& settings);

  [[nodiscard]] std::string cc_name() const {
    if (cc) return *cc;
    if (transport->usual_cc != nullptr) return transport->usual_cc;
    return is_on_credits ? "none" : "dcqcn";
  }
  [[nodiscard]] std::string paths_name() const { return paths.value_or(transport->usual_paths); }
  [[nodiscard]] Encapsulation encapsulation() const {
    return {ip == IpVersion::kV6, vlan, carries_telemetry, routing == Routing::kSrv6};
  }
  [[nodiscard]] unsigned dscp_for(Priority priority) const;
  [[nodiscard]] Bytes largest_frame() const {
    return encapsulation().frame_size(data_opcode(transport->framing, true, true, true), mtu);
  }
};

/// A NIC's settings, and the algorithms that they name, with their own.
struct NicProfile {
  NicSettings settings;
  std::shared_ptr<const Algorithm> algorithm;
  std::shared_ptr<const PathAlgorithm> paths;
  std::string cc_title;  ///< the name, with any flavour

  /// The receiver tells of each packet that asks, and of each mark.
  [[nodiscard]] bool wants_feedback() const {
    return algorithm->needs().feedback || algorithm->needs().telemetry || paths->needs().feedback;
  }
  [[nodiscard]] bool heeds_ecn() const { return algorithm->cnp_interval() || algorithm->needs().marks; }
  /// How switches should mark its packets, if anything in it heeds marks.
  [[nodiscard]] std::optional<Marking> marking() const {
    if (heeds_ecn()) return algorithm->needs().marking;
    // A path chooser has to hear of a queue while that is still short.
    return paths->needs().feedback ? std::optional(Marking::kNscc) : std::nullopt;
  }
  [[nodiscard]] int ack_every() const {
    if (settings.transport->has_sacks) return settings.ack_every.value_or(std::numeric_limits<int>::max());
    return settings.ack_every.value_or(wants_feedback() ? 1 : 16);
  }
};

}  // namespace sluice

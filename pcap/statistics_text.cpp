#include "pcap/statistics_text.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/value.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice {
namespace {

std::string address_text(const std::vector<std::uint8_t>& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == 4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return text.data();
}

double seconds_covered(const CaptureStatistics& statistics) {
  return statistics.frames > statistics.lldp_frames
             ? std::chrono::duration<double>(statistics.last - statistics.first).count()
             : 0;
}

std::string queue_pair_rows(const CaptureStatistics& statistics,
                            const std::vector<CaptureInterface>& interfaces) {
  constexpr std::size_t kMostRows = 40;
  std::vector<const QueuePairStatistics*> rows;
  rows.reserve(statistics.queue_pairs.size());
  for (const QueuePairStatistics& each : statistics.queue_pairs) rows.push_back(&each);
  std::ranges::stable_sort(rows, std::greater{},
                           [](const QueuePairStatistics* each) { return each->counts.bytes; });
  rows.resize(std::min(rows.size(), kMostRows));
  const auto ends_of = [](const QueuePairStatistics& each) {
    return address_text(each.source) + " > " + address_text(each.destination);
  };
  std::size_t width = 0;
  for (const QueuePairStatistics* each : rows) width = std::max(width, ends_of(*each).size());

  constexpr const char* kRow = "{:{}}  {:>8}  {:>9}  {:>9}  {:>8}  {:>7}  {:>6}  {:>6}  {:>7}  {:>6}{}\n";
  std::string text =
      "\n" + fmt::format(kRow, "from > to", width, "QP", "frames", "Gb/s", "messages", "CE", "CNPs", "NAKs",
                         "resent", "gaps", interfaces.size() > 1 ? "  interface" : "");
  for (const QueuePairStatistics* each : rows) {
    const RoceCounts& counts = each->counts;
    const std::optional<double> rate = each->gbps();
    const std::string& name = interfaces[each->interface].name;
    text += fmt::format(kRow, ends_of(*each), width, fmt::format("{:#08x}", each->qp), counts.frames,
                        rate ? fmt::format("{:.4g}", *rate) : "-", counts.messages, counts.ecn_ce,
                        counts.cnps, counts.naks, counts.retransmissions, counts.gaps,
                        interfaces.size() > 1
                            ? "  " + (name.empty() ? std::to_string(each->interface) : Value{name}.literal())
                            : "");
  }
  if (rows.size() < statistics.queue_pairs.size())
    text += fmt::format("and {} more, which --json lists\n", statistics.queue_pairs.size() - rows.size());
  return text;
}

}  // namespace

std::string statistics_json(const CaptureStatistics& statistics,
                            const std::vector<CaptureInterface>& interfaces,
                            const std::vector<std::string>& warnings) {
  using Json = nlohmann::ordered_json;
  Json json{{"frames", statistics.frames},
            {"duration_s", seconds_covered(statistics)},
            {"roce_frames", statistics.roce.frames},
            {"roce_bytes", statistics.roce.bytes},
            {"ecn_ce", statistics.ecn_ce}};
  for (const RoceCountField& field : kRoceCountFields) {
    if (!json.contains(field.name) && field.name != "bytes") json[field.name] = statistics.roce.*field.member;
  }
  json["icrc"] = {
      {"good", statistics.icrcs[0]}, {"bad", statistics.icrcs[1]}, {"unchecked", statistics.icrcs[2]}};
  json["pause_frames"] = statistics.pause_frames;
  json["pauses"] = statistics.pauses;
  json["priorities"] = json["queue_pairs"] = Json::array();
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    const CaptureStatistics::Pauses& pauses = statistics.priorities[priority];
    json["priorities"].push_back(
        {{"priority", priority}, {"pauses", pauses.frames}, {"paused_us", pauses.microseconds}});
  }
  for (const QueuePairStatistics& each : statistics.queue_pairs) {
    const std::optional<double> rate = each.gbps();
    Json row{{"interface", each.interface},
             {"interface_name", interfaces[each.interface].name},
             {"source", address_text(each.source)},
             {"destination", address_text(each.destination)},
             {"qp", each.qp},
             {"gbps", rate ? Json(*rate) : Json()}};
    for (const RoceCountField& field : kRoceCountFields) row[field.name] = each.counts.*field.member;
    json["queue_pairs"].push_back(std::move(row));
  }
  json["tunnelled_frames"] = statistics.tunnelled_frames;
  json["lldp_frames"] = statistics.lldp_frames;
  json["lldp"] = Json::array();
  for (const CaptureStatistics::LldpSender& each : statistics.lldp_senders) {
    Json row{{"interface", each.interface}, {"frames", each.frames}};
    row.update(lldp_json(each.said));
    json["lldp"].push_back(std::move(row));
  }
  json["warnings"] = warnings;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string statistics_table(const CaptureStatistics& statistics,
                             const std::vector<CaptureInterface>& interfaces) {
  const RoceCounts& roce = statistics.roce;
  std::string text = fmt::format(
      "frames            {} in {:.6g} s, of which {} are RoCE\n"
      "ICRC              {} good, {} bad, {} unchecked\n"
      "messages          {}\n"
      "CE marks          {}\n"
      "CNPs              {}\n"
      "NAKs              {}, and {} for a receiver that was not ready\n"
      "retransmissions   {}\n"
      "gaps              {}; {} packets came late to fill them\n"
      "trimmed           {}\n"
      "pause frames      {}, of which {} stop some priority\n",
      statistics.frames, seconds_covered(statistics), roce.frames, statistics.icrcs[0], statistics.icrcs[1],
      statistics.icrcs[2], roce.messages, statistics.ecn_ce, roce.cnps, roce.naks, roce.rnr_naks,
      roce.retransmissions, roce.gaps, roce.late, roce.trimmed, statistics.pause_frames, statistics.pauses);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    const CaptureStatistics::Pauses& pauses = statistics.priorities[priority];
    if (pauses.frames > 0)
      text += fmt::format("  priority {}      paused for {:.1f} us\n", priority, pauses.microseconds);
  }
  if (statistics.tunnelled_frames > 0)
    text += fmt::format("in tunnels        {}, each counted as the frame within it\n",
                        statistics.tunnelled_frames);
  if (statistics.lldp_frames > 0) text += fmt::format("LLDP frames       {}\n", statistics.lldp_frames);
  if (!statistics.queue_pairs.empty()) text += queue_pair_rows(statistics, interfaces);
  for (const CaptureStatistics::LldpSender& each : statistics.lldp_senders)
    text += fmt::format("\nLLDP from {}\n{}", describe_sender(each.said), lldp_details(each.said));
  return text;
}

}  // namespace sluice

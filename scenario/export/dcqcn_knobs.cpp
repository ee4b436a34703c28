// The units and ranges are those of mlxconfig. docs/dcqcn.md says what the parameters do.
#include "core/quantity.hpp"
#include "scenario/export/subjects.hpp"

namespace sluice {

namespace {

constexpr std::int64_t kLargestKnob = 131'071;

std::vector<DcqcnKnob> senders_knobs(const ExportedNic& nic, Sheet& sheet) {
  // Declaring changes nothing.
  const std::map<std::string, Value> values =
      values_of(*std::const_pointer_cast<Algorithm>(nic.profile->algorithm));
  const auto text = [&](const std::string& key) { return values.at(key).text(); };
  const auto whole = [&](const std::string& key, double value, const char* unit, std::int64_t least,
                         std::int64_t most) {
    return sheet.rounded("cc.dcqcn." + key, value, unit, least, most);
  };
  const auto number = [&](const std::string& key) { return kind::Number{0, 1e9}.parse(values.at(key)); };
  const auto microseconds = [&](const std::string& key) {
    return whole(key, to_us(parse_time(text(key))), "us", 1, kLargestKnob);
  };
  const auto megabits = [&](const std::string& key, double at_25_gbps) {
    return whole(key,
                 text(key) == "auto" ? at_25_gbps * nic.rate.as_double() / 25e9
                                     : parse_rate(text(key)).as_double() / 1e6,
                 "Mb/s", 1, kLargestKnob);
  };
  if (text("flavour") != "nvidia")
    sheet.left_out("cc.dcqcn.flavour = " + text("flavour") + "; the NIC runs NVIDIA's, with these numbers");
  const Bytes byte_counter = parse_size(text("byte_counter"));
  if (byte_counter == 0) sheet.left_out("cc.dcqcn.byte_counter = 0; it is as long as it can be");
  const double first_rate = number("first_cnp_rate") * nic.rate.as_double() / 1e6;
  const bool has_usual_cut = number("first_cnp_rate") == 0.85;
  if (!has_usual_cut && first_rate > kLargestKnob)
    sheet.note(fmt::format("older firmware takes no rate_to_set_on_first_cnp above {}", kLargestKnob));
  return {
      {"rp", "rpg_time_reset", microseconds("increase_period")},
      {"rp", "rpg_byte_reset",
       byte_counter == 0
           ? 32'767
           : whole("byte_counter", static_cast<double>(byte_counter) / 64, "units of 64 B", 1, 32'767)},
      {"rp", "rpg_threshold", whole("fast_recovery_steps", number("fast_recovery_steps"), "steps", 0, 31)},
      {"rp", "rpg_ai_rate", megabits("additive_step", 5)},
      {"rp", "rpg_hai_rate", megabits("hyper_step", 50)},
      {"rp", "rpg_min_rate", megabits("min_rate", 0)},
      // With 0, the NIC takes its own share, which is Sluice's default.
      {"rp", "rate_to_set_on_first_cnp",
       has_usual_cut
           ? 0
           : whole("first_cnp_rate", first_rate, "Mb/s", 1, std::numeric_limits<std::uint32_t>::max())},
      {"rp", "dce_tcp_g", 1024 - whole("g", 1024 * number("g"), "1024ths", 1, 1023)},
      {"rp", "initial_alpha_value",
       whole("initial_alpha", 1024 * number("initial_alpha"), "1024ths", 0, 1023)},
      {"rp", "dce_tcp_rtt", microseconds("alpha_period")},
      {"rp", "rate_reduce_monitor_period", microseconds("decrease_period")},
      {"rp", "clamp_tgt_rate", text("clamp_target") == "true" ? 1 : 0}};
}

}  // namespace

std::vector<DcqcnKnob> dcqcn_knobs(const ExportedNic& nic, Sheet& sheet) {
  const NicSettings& settings = nic.profile->settings;
  std::vector<DcqcnKnob> knobs;
  if (settings.cc_name() == "dcqcn") {
    knobs = senders_knobs(nic, sheet);
  } else if (settings.cc_name() != "none") {
    sheet.left_out("nic.cc = " + plain_name(settings.cc_name()) + "; the NIC's own controller is DCQCN");
  }
  if (const std::optional<Time> interval =
          settings.cnp_interval ? settings.cnp_interval : nic.profile->algorithm->cnp_interval())
    knobs.push_back({"np", "min_time_between_cnps",
                     sheet.rounded("nic.cnp_interval", to_us(*interval), "us", 0, kLargestKnob)});
  knobs.push_back({"np", "cnp_dscp", settings.cnp_dscp});
  knobs.push_back({"np", "cnp_802p_prio", settings.cnp_priority});
  return knobs;
}

}  // namespace sluice

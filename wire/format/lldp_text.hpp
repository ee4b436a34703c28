// What an LLDP neighbour said, for people and for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "wire/format/lldp.hpp"

namespace sluice {

/// Such as "no priority", "priority 3" or "priorities 2, 4, 5".
std::string describe_priorities(PriorityMask priorities);
/// Such as: "server7", port "eth0"
std::string describe_sender(const Lldpdu& pdu);

/// Indented lines, with all but its name and port.
std::string lldp_details(const Lldpdu& pdu);
nlohmann::ordered_json lldp_json(const Lldpdu& pdu);

}  // namespace sluice

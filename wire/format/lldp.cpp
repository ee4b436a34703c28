#include "wire/format/lldp.hpp"

#include <fmt/format.h>

#include <boost/nowide/utf/utf.hpp>
#include <utility>

#include "wire/format/append_header.hpp"
#include "wire/format/frame_view.hpp"
#include "wire/format/ip_address.hpp"

namespace sluice {
namespace {

using TlvValue = std::span<const std::uint8_t>;

enum class TlvType : std::uint8_t {
  kEnd,
  kChassisId,
  kPortId,
  kTimeToLive,
  kPortDescription,
  kSystemName,
  kSystemDescription,
  kCapabilities,
  kOrganisation = 127
};

constexpr unsigned kTlvLengthBits = 9;
constexpr std::size_t kLongestLldpText = 255;
constexpr MacAddress kNearestBridge{0x01, 0x80, 0xC2, 0x00, 0x00, 0x0E};

// The subtypes of identifiers. For both kinds, that of a network address follows that of a MAC address.
constexpr std::uint8_t kChassisByMac = 4;
constexpr std::uint8_t kPortByMac = 3;
constexpr std::uint8_t kLocallyAssigned = 7;

// An organisation's OUI, and its subtype.
constexpr std::uint32_t kEtsConfigurationTlv = 0x0080C209;
constexpr std::uint32_t kEtsRecommendationTlv = 0x0080C20A;
constexpr std::uint32_t kPfcConfigurationTlv = 0x0080C20B;
constexpr std::uint32_t kApplicationPriorityTlv = 0x0080C20C;
constexpr std::uint32_t kCeeOui = 0x001B21;
constexpr std::uint8_t kWillingBit = 0x80;

struct EtsFields {
  std::uint8_t flags;  // its low three bits are the number of classes, and 0 stands for 8
  Be32 classes;        // four bits for each priority, from the top
  PerPriority<std::uint8_t> percent;
  PerPriority<std::uint8_t> algorithm;
};
static_assert(sizeof(EtsFields) == 21);

struct ApplicationFields {
  std::uint8_t priority_and_selector;
  Be16 protocol;
};
static_assert(sizeof(ApplicationFields) == 3);

/// Those that a terminal would act on, or that would reorder or break the line around them.
bool is_control_letter(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string printable_text(TlvValue bytes) {
  namespace utf = boost::nowide::utf;
  const std::string raw(bytes.begin(), bytes.end());
  // Some agents send a C string's end too.
  const auto end = raw.begin() + static_cast<std::ptrdiff_t>(raw.find_last_not_of('\0') + 1);
  std::string text;
  for (auto letter = raw.begin(); letter != end;) {
    auto next = letter;
    const utf::code_point code = utf::utf_traits<char>::decode(next, end);
    if (code == utf::illegal || code == utf::incomplete || is_control_letter(code) || code == '\\') {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(*letter++));
    } else {
      text.append(std::exchange(letter, next), next);
    }
  }
  return text;
}

std::string identifier_text(TlvValue value, std::uint8_t mac_subtype) {
  const TlvValue id = value.subspan(1);
  if (value[0] == mac_subtype && id.size() == sizeof(MacAddress))
    return format_mac(header_at<MacAddress>(id.data()));
  // A network address starts with IANA's number of its family.
  if (value[0] == mac_subtype + 1 && id[0] == 1 && id.size() == 1 + sizeof(Ipv4Address))
    return IpAddress(header_at<Ipv4Address>(id.data(), 1)).text();
  if (value[0] == mac_subtype + 1 && id[0] == 2 && id.size() == 1 + sizeof(Ipv6Address))
    return IpAddress(header_at<Ipv6Address>(id.data(), 1)).text();
  return printable_text(id);
}

EtsTables read_ets(const EtsFields& fields) {
  EtsTables tables{.percent = fields.percent, .algorithm = fields.algorithm};
  for (Priority priority = 0; priority < kPriorities; ++priority)
    tables.class_of_priority[priority] = fields.classes >> (28 - 4 * priority) & 0x0FU;
  return tables;
}

/// One that is unknown or too short is passed over, and the rest of the frame stands.
void read_organisation_tlv(TlvValue value, Dcbx& dcbx) {
  if (value.size() <= sizeof(Be32)) return;
  const std::uint32_t kind = header_at<Be32>(value.data());
  const TlvValue data = value.subspan(sizeof(Be32));
  const bool is_willing = (data[0] & kWillingBit) != 0;
  if (kind >> 8U == kCeeOui) {
    dcbx.has_cee = true;
  } else if (kind == kPfcConfigurationTlv && data.size() >= 2) {
    dcbx.pfc = {is_willing, data[0] & 0x0FU, data[1]};
  } else if (kind == kEtsConfigurationTlv && data.size() >= sizeof(EtsFields)) {
    dcbx.ets = read_ets(header_at<EtsFields>(data.data()));
    dcbx.is_ets_willing = is_willing;
  } else if (kind == kEtsRecommendationTlv && data.size() >= sizeof(EtsFields)) {
    dcbx.recommended_ets = read_ets(header_at<EtsFields>(data.data()));
  } else if (kind == kApplicationPriorityTlv) {
    for (std::size_t at = 1; at + sizeof(ApplicationFields) <= data.size(); at += sizeof(ApplicationFields)) {
      const auto& entry = header_at<ApplicationFields>(data.data(), at);
      dcbx.applications.push_back(
          {static_cast<ApplicationPriority::Selector>(entry.priority_and_selector & 7U), entry.protocol,
           Priority{entry.priority_and_selector} >> 5U});
    }
  }
}

/// False if it spoils the frame.
bool read_tlv(TlvType type, TlvValue value, Lldpdu& pdu) {
  const bool is_mandatory = type <= TlvType::kTimeToLive;
  if (is_mandatory && (value.size() < 2 || value.size() > 1 + kLongestLldpText)) return false;
  if (type == TlvType::kChassisId) pdu.chassis_id = identifier_text(value, kChassisByMac);
  if (type == TlvType::kPortId) pdu.port_id = identifier_text(value, kPortByMac);
  if (type == TlvType::kTimeToLive) pdu.time_to_live = std::chrono::seconds(header_at<Be16>(value.data()));
  if (type == TlvType::kPortDescription) pdu.port_description = printable_text(value);
  if (type == TlvType::kSystemName) pdu.system_name = printable_text(value);
  if (type == TlvType::kSystemDescription) pdu.system_description = printable_text(value);
  if (type == TlvType::kOrganisation) read_organisation_tlv(value, pdu.dcbx);
  return true;
}

/// Starts with the three TLVs that every frame must have.
class LldpWriter {
 public:
  LldpWriter(const LldpIdentity& identity, Time time_to_live) {
    append_header(frame_, EthernetHeader{kNearestBridge, identity.mac, kEtherTypeLldp});
    add(TlvType::kChassisId, kChassisByMac, identity.mac);
    add(TlvType::kPortId, kLocallyAssigned);
    extend(identity.port_id);
    add(TlvType::kTimeToLive, Be16{low16(static_cast<std::uint64_t>(time_to_live / 1s))});
  }

  template <class... Fields>
  void add(TlvType type, const Fields&... fields) {
    last_ = frame_.size();
    append_header(frame_, Be16{low16(static_cast<unsigned>(type) << kTlvLengthBits)});
    (extend(fields), ...);
  }

  /// The last TLV.
  template <class Field>
  void extend(const Field& field) {
    append_header(frame_, field);
    header_at<Be16>(frame_.data(), last_) += low16(sizeof field);
  }
  void extend(const std::string& text) {
    for (const char letter : std::string_view(text).substr(0, kLongestLldpText)) extend(letter);
  }

  std::vector<std::uint8_t> finish() {
    add(TlvType::kEnd);
    frame_.resize(std::max<std::size_t>(frame_.size(), kSmallestFrame));
    return std::move(frame_);
  }

 private:
  std::vector<std::uint8_t> frame_;
  std::size_t last_ = 0;
};

void write_ets(LldpWriter& writer, std::uint32_t kind, const EtsTables& tables, bool is_willing) {
  std::uint32_t classes = 0;
  for (const std::uint8_t each : tables.class_of_priority) classes = classes << 4U | each;
  writer.add(
      TlvType::kOrganisation, Be32{kind},
      EtsFields{is_willing ? kWillingBit : std::uint8_t{0}, classes, tables.percent, tables.algorithm});
}

void write_dcbx(LldpWriter& writer, const Dcbx& dcbx) {
  if (dcbx.ets) write_ets(writer, kEtsConfigurationTlv, *dcbx.ets, dcbx.is_ets_willing);
  if (dcbx.recommended_ets) write_ets(writer, kEtsRecommendationTlv, *dcbx.recommended_ets, false);
  if (dcbx.pfc)
    writer.add(TlvType::kOrganisation, Be32{kPfcConfigurationTlv},
               static_cast<std::uint8_t>((dcbx.pfc->is_willing ? kWillingBit : 0U) | dcbx.pfc->capability),
               static_cast<std::uint8_t>(dcbx.pfc->enabled));
  if (dcbx.applications.empty()) return;
  writer.add(TlvType::kOrganisation, Be32{kApplicationPriorityTlv}, std::uint8_t{0});
  for (const ApplicationPriority& each : dcbx.applications)
    writer.extend(ApplicationFields{
        static_cast<std::uint8_t>(each.priority << 5U | static_cast<unsigned>(each.selector)),
        each.protocol});
}

}  // namespace

std::optional<Lldpdu> parse_lldp(std::span<const std::uint8_t> tlvs) {
  constexpr unsigned kMandatory = 3;
  Lldpdu pdu;
  unsigned count = 0;
  while (tlvs.size() >= sizeof(Be16)) {
    const unsigned type = header_at<Be16>(tlvs.data()) >> kTlvLengthBits;
    const std::size_t length = header_at<Be16>(tlvs.data()) % (1U << kTlvLengthBits);
    if (type == 0) break;
    tlvs = tlvs.subspan(sizeof(Be16));
    // The mandatory ones come first, in order, and once.
    const bool is_in_place = ++count <= kMandatory ? type == count : type > kMandatory;
    if (!is_in_place || length > tlvs.size() ||
        !read_tlv(static_cast<TlvType>(type), tlvs.first(length), pdu))
      return std::nullopt;
    tlvs = tlvs.subspan(length);
  }
  if (count < kMandatory) return std::nullopt;
  return pdu;
}

std::vector<std::uint8_t> lldp_frame(const LldpIdentity& identity, Time time_to_live, const Dcbx& dcbx) {
  constexpr std::uint16_t kBridges = 0x04;
  constexpr std::uint16_t kBridgesAndRoutes = 0x14;
  LldpWriter writer(identity, time_to_live);
  writer.add(TlvType::kPortDescription, identity.port_description);
  writer.add(TlvType::kSystemName, identity.system_name);
  writer.add(TlvType::kSystemDescription, std::string("Sluice " SLUICE_VERSION));
  writer.add(TlvType::kCapabilities, Be16{kBridgesAndRoutes},
             Be16{identity.routes ? kBridgesAndRoutes : kBridges});
  write_dcbx(writer, dcbx);
  return writer.finish();
}

std::vector<std::uint8_t> lldp_shutdown_frame(const LldpIdentity& identity) {
  return LldpWriter(identity, {}).finish();
}

}  // namespace sluice

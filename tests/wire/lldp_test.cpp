// The bytes are laid out by hand, from IEEE 802.1AB's and 802.1Qaz's TLV formats.
#include "wire/format/lldp.hpp"

#include <gmock/gmock.h>

#include "tests/support/frames.hpp"

namespace sluice::test {
namespace {

/// A chassis by MAC address, the port "eth0", and 120 s.
const std::string kMandatoryTlvs =
    "02070402000000000a"
    "04050565746830"
    "06020078";

std::optional<Lldpdu> parse_hex(const std::string& hex) { return parse_lldp(from_hex(hex)); }

TEST(Lldp, WritesEachTlvAsTheStandardLaysItOut) {
  using Selector = ApplicationPriority::Selector;
  const Dcbx dcbx{.pfc = PfcConfiguration{.enabled = mask_of(3)},
                  .recommended_ets = EtsTables{{0, 0, 0, 1, 0, 0, 2, 0}, {30, 70}, {2, 2}},
                  .applications = {{Selector::kUdpPort, 4791, 3}, {Selector::kDscp, 26, 3}}};
  const ByteVector frame = lldp_frame({{2, 0, 0, 0, 0, 9}, "p", "d", "n", true}, 120s, dcbx);
  const ByteVector head = from_hex(
      "0180c200000e02000000000988cc"
      "020704020000000009"
      "04020770"
      "06020078"
      "080164"
      "0a016e");
  const ByteVector tail = from_hex(
      "0e0400140014"
      "fe190080c20a0000010020"
      "1e46000000000000"
      "0202000000000000"
      "fe060080c20b0808"
      "fe0b0080c20c006312b765001a"
      "0000");
  EXPECT_THAT(std::span(frame).first(head.size()), testing::ElementsAreArray(head));
  EXPECT_THAT(std::span(frame).last(tail.size()), testing::ElementsAreArray(tail));
  EXPECT_EQ(parse_lldp(std::span(frame).subspan(kEthernetSize)).value().dcbx, dcbx);
}

TEST(Lldp, ANameIsCutToWhatItsTlvMayHold) {
  const ByteVector frame = lldp_frame({.port_id = "p", .system_name = std::string(600, 'n')}, 1s, {});
  EXPECT_EQ(parse_lldp(std::span(frame).subspan(kEthernetSize)).value().system_name, std::string(255, 'n'));
}

TEST(Lldp, ReadsIdentifiersByTheirSubtypes) {
  const Lldpdu usual = parse_hex(kMandatoryTlvs).value();
  EXPECT_EQ(usual.name(), "02:00:00:00:00:0a");
  EXPECT_EQ(usual.port_id, "eth0");
  EXPECT_EQ(usual.time_to_live, 120s);
  const Lldpdu other = parse_hex(
                           "020605010a000001"
                           "04070302000000000b"
                           "06020000")
                           .value();
  EXPECT_EQ(other.chassis_id, "10.0.0.1");
  EXPECT_EQ(other.port_id, "02:00:00:00:00:0b");
}

TEST(Lldp, ANeighboursTextCannotDriveATerminal) {
  // ESC [ 2 J, a new line, a stray byte, an e with an accent, a backslash, C1's CSI, and a C string's end.
  EXPECT_EQ(parse_hex(kMandatoryTlvs + "0a0c"
                                       "1b5b324a0affc3a95cc29b00")
                .value()
                .system_name,
            "\\x1b[2J\\x0a\\xff\u00e9\\x5c\\xc2\\x9b");
}

TEST(Lldp, RefusesWhatIsMalformedAndPassesOverWhatIsOnlyUnknown) {
  EXPECT_FALSE(parse_hex(""));
  EXPECT_FALSE(
      parse_hex("02070402000000000a"
                "04050565746830"
                "0000"));  // no TTL
  EXPECT_FALSE(
      parse_hex("04050565746830"
                "02070402000000000a"
                "06020078"));  // out of order
  EXPECT_FALSE(
      parse_hex("020104"
                "04050565746830"
                "06020078"));  // an empty chassis
  EXPECT_FALSE(parse_hex(kMandatoryTlvs + "06020078"));
  EXPECT_FALSE(parse_hex(kMandatoryTlvs + "0a056162"));  // longer than the frame
  // A reserved type, a PFC TLV without its priorities, and what follows the end.
  const Lldpdu pdu = parse_hex(kMandatoryTlvs +
                               "1401ff"
                               "fe050080c20b08"
                               "0a0161"
                               "0000"
                               "0a0162")
                         .value();
  EXPECT_EQ(pdu.system_name, "a");
  EXPECT_FALSE(pdu.dcbx.pfc);
}

}  // namespace
}  // namespace sluice::test

#include "wire/roce_builder.hpp"

#include <algorithm>

#include "wire/format/telemetry.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

unsigned pad_after(Bytes payload_size) { return static_cast<unsigned>(-payload_size) & 3U; }

}  // namespace

RoceBuilder::RoceBuilder(const RoceRoute& route) : prefix_size_(route.encapsulation.prefix_size()) {
  const RoceRoute::Prefix prefix = route.prefix();
  layout_ = parse_layout(prefix);
  if (layout_.network == Network::kIpv4) ipv4_sum_ = sum_of_words({&prefix[layout_.ip], kIpv4Size});
  std::copy_n(prefix.begin(), kLine, prefix_.begin());
  if (prefix_size_ > kLine) rest_of_prefix_.assign(&prefix[kLine], &prefix[prefix_size_]);
}

unsigned RoceBuilder::frame_size(const RoceHeaders& headers) const {
  return header_size(headers) + static_cast<unsigned>(headers.payload_size) +
         pad_after(headers.payload_size) + kIcrcSize;
}

[[gnu::flatten]] Frame RoceBuilder::start_frame(FramePools& pools, const RoceHeaders& headers,
                                                bool whole) const {
  const unsigned size = frame_size(headers);
  Frame frame = pools.allocate(size, whole ? size : header_size(headers));
  write_headers(frame.data(), headers, size);
  return frame;
}

RoceBuilder::HeaderTemplate RoceBuilder::header_template(const RoceHeaders& headers) const {
  HeaderTemplate result{{}, frame_size(headers), header_size(headers), layout_};
  write_headers(result.bytes.data(), headers, result.size);
  return result;
}

void RoceBuilder::write_headers(std::uint8_t* data, const RoceHeaders& headers, unsigned size) const {
  std::memcpy(data, prefix_.data(), kLine);
  if (prefix_size_ > kLine) write_rest_of_prefix(data, size);
  // A copy, since every byte that is written might have changed the member.
  const Layout layout = layout_;
  if (layout.network == Network::kIpv4) {
    const unsigned length = size - layout.ip;
    auto& ip = header_at<Ipv4Header>(data, layout.ip);
    ip.total_length = low16(length);
    ip.checksum = checksum_for(ipv4_sum_ + length);
  } else {
    header_at<Ipv6Header>(data, layout.ip).payload_length = low16(size - layout.ports);
  }
  header_at<UdpHeader>(data, layout.ports).length = low16(size - layout.ports);

  std::uint8_t* const extension = data + layout.bth + kBthSize;
  auto& bth = header_at<Bth>(extension - kBthSize);
  bth.opcode = headers.opcode;
  bth.flags = static_cast<std::uint8_t>(Bth::kMigrationRequest | pad_after(headers.payload_size) << 4U);
  bth.psn_word = (headers.ack_request ? Bth::kAckRequest : 0) | headers.psn.bits();
  if (headers.extras != nullptr) write_extras(data, layout, *headers.extras);
  if (extension_size(headers.opcode) == 0) return;

  if (has_aeth(headers.opcode)) {
    header_at<Aeth>(extension) = Aeth::of(headers.syndrome, headers.msn);
  } else if (headers.opcode == Opcode::kCnp) {
    bth.flags = 0;
    bth.qp_word |= Bth::kBackwardCongestion;
    std::memset(extension, 0, kCnpReservedSize);
  } else if (has_reth(headers.opcode)) {
    header_at<Be32>(extension) = headers.msn;  // the METH, unless the RETH goes there
    auto& reth = header_at<Reth>(extension, reth_offset(headers.opcode));
    reth.address = headers.address;
    reth.key = headers.key;
    reth.dma_length = headers.dma_length;
  }
  if (has_immediate(headers.opcode))
    header_at<Be32>(extension, extension_size(headers.opcode) - kImmediateSize) = headers.immediate;
}

[[gnu::noinline]] void RoceBuilder::write_rest_of_prefix(std::uint8_t* data, unsigned size) const {
  std::ranges::copy(rest_of_prefix_, data + kLine);
  if (layout_.outer != 0)
    header_at<Ipv6Header>(data, layout_.outer).payload_length = low16(size - layout_.ip);
}

void RoceBuilder::write_extras(std::uint8_t* data, Layout layout, const RoceExtras& extras) const {
  auto& udp = header_at<UdpHeader>(data, layout.ports);
  auto& bth = header_at<Bth>(data, layout.bth);
  if (extras.source_port) udp.source_port = *extras.source_port;
  if (extras.udp_length) udp.length = *extras.udp_length;
  if (extras.segments && layout.outer != 0)
    header_at<Ipv6Header>(data, layout.outer).destination = *extras.segments;
  if (extras.echoes_mark) bth.qp_word |= Bth::kBackwardCongestion;
  if (extras.is_retransmission) bth.psn_word |= Bth::kRetransmission;
  std::ranges::copy(extras.extension, data + layout.bth + kBthSize);
  if (layout.telemetry != 0) write_telemetry(data, extras.tag, extras.telemetry);
}

[[gnu::noinline]] void RoceBuilder::write_telemetry(std::uint8_t* data, std::optional<Tag> tag,
                                                    std::span<const std::uint8_t> echoed) const {
  if (telemetry::SendersTag* const own = telemetry::tag_in(data, layout_); own != nullptr && tag)
    own->content = *tag;
  if (const Opcode opcode = bth_of(data, layout_).opcode; is_write(opcode) || is_send(opcode)) return;
  std::uint8_t* const echo = data + layout_.telemetry;
  // All between the flags and the next EtherType.
  if (!echoed.empty() && echoed[0] == echo[0])
    std::copy(echoed.begin() + 1, echoed.end() - sizeof(Be16), echo + 1);
  echo[0] |= TelemetryShape::kEcho;
}

[[gnu::noinline]] void RoceBuilder::seal(const Frame& frame, Bytes payload_size) const {
  std::ranges::fill(frame.stored().last(pad_after(payload_size) + kIcrcSize), 0);
  write_checksums(frame.stored(), layout_);
}

}  // namespace sluice

#include "pcap/capture_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "core/error.hpp"

namespace sluice {
namespace {

constexpr std::size_t kReadSize = 256 * kKiB;  // it stays in the cache
constexpr std::size_t kLargestRecord = 16 * kMiB;
constexpr std::size_t kMostInterfaces = 1U << 20U;
constexpr const char* kCutOff = "is cut off";
constexpr const char* kDamaged = "is damaged";

bool is_supported(LinkType type) {
  constexpr std::array kTypes{LinkType::kEthernet, LinkType::kRawIp, LinkType::kCooked,
                              LinkType::kIpv4,     LinkType::kIpv6,  LinkType::kCooked2};
  return std::ranges::count(kTypes, type) > 0;
}

std::string describe_unsupported(LinkType type) {
  const int number = static_cast<int>(type);
  const char* const name = pcap_datalink_val_to_name(number);
  return fmt::format("link type {} ({}) is not supported; Sluice reads Ethernet, Linux cooked and raw IP",
                     number, name != nullptr ? name : "unknown");
}

std::chrono::nanoseconds time_of(std::uint64_t ticks, std::uint64_t per_second) {
  __extension__ using Wide = unsigned __int128;
  constexpr std::uint64_t kLatest = std::uint64_t{1} << 62U;
  const Wide time = per_second == 1'000'000'000 ? ticks : Wide{ticks} * 1'000'000'000 / per_second;
  return std::chrono::nanoseconds(static_cast<std::int64_t>(time < kLatest ? time : kLatest));
}

/// The top bit chooses between a power of 2 and one of 10.
std::uint64_t ticks_in_a_second(std::uint8_t resolution) {
  const bool is_binary = (resolution & 0x80U) != 0;
  std::uint64_t ticks = 1;
  for (unsigned step = std::min(resolution & 0x7FU, is_binary ? 63U : 19U); step > 0; --step)
    ticks *= is_binary ? 2 : 10;
  return ticks;
}

}  // namespace

CaptureReader::CaptureReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      buffer_(kReadSize) {
  if (descriptor_ < 0)
    throw InputError(fmt::format("{}: cannot read it: {}", name_, std::generic_category().message(errno)));
}

CaptureReader::~CaptureReader() { close(descriptor_); }

bool CaptureReader::has(std::size_t count) {
  if (end_ - start_ >= count) return true;
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= std::exchange(start_, 0);
  if (buffer_.size() < count) buffer_.resize(count);
  while (end_ < count) {
    const ssize_t got = read(descriptor_, &buffer_[end_], buffer_.size() - end_);
    if (got < 0)
      throw InputError(fmt::format("{}: cannot read it: {}", name_, std::generic_category().message(errno)));
    if (got == 0) return false;
    end_ += static_cast<std::size_t>(got);
  }
  return true;
}

template <class Word>
Word CaptureReader::word_at(std::size_t offset) const {
  Word word{};
  std::memcpy(&word, &buffer_[start_ + offset], sizeof word);
  return is_swapped_ ? boost::endian::endian_reverse(word) : word;
}

void CaptureReader::stop(const char* problem) {
  if (start_ < end_)
    fault_ = fmt::format("{} {} at byte {}; the results are of the {} frames before that", name_, problem,
                         offset_, frames_);
}

void CaptureReader::read_heading() {
  constexpr std::size_t kHeadingSize = 24;
  constexpr std::uint32_t kMicrosecondMagic = 0xA1B2C3D4;
  constexpr std::uint32_t kNanosecondMagic = 0xA1B23C4D;
  if (!has(kHeadingSize))
    throw InputError(fmt::format("{}: it ends after {} bytes, before a capture's header does", name_, end_));
  is_pcapng_ = word_at<std::uint32_t>(0) == pcapng::kSectionHeader;
  if (is_pcapng_) return;
  is_swapped_ = word_at<std::uint32_t>(0) >> 16U != kMicrosecondMagic >> 16U;
  const auto magic = word_at<std::uint32_t>(0);
  if (magic != kMicrosecondMagic && magic != kNanosecondMagic) {
    const bool is_gzip = buffer_[0] == 0x1F && buffer_[1] == 0x8B;
    throw InputError(name_ + (is_gzip ? ": this is compressed; pipe it through zcat, and give - as the file"
                                      : ": this is neither pcap nor pcapng"));
  }
  // The upper bits tell of an FCS, which a frame's own lengths make harmless.
  interfaces_.push_back({.link_type = static_cast<LinkType>(word_at<std::uint32_t>(20) & 0xFFFFU),
                         .ticks_per_second = magic == kNanosecondMagic ? 1'000'000'000U : 1'000'000U});
  if (!is_supported(interfaces_[0].link_type))
    throw InputError(name_ + ": " + describe_unsupported(interfaces_[0].link_type));
  in_use_ = kHeadingSize;
}

std::optional<CapturedFrame> CaptureReader::next() {
  if (end_ == 0 && offset_ == 0) read_heading();
  while (fault_.empty()) {
    start_ += in_use_;
    offset_ += static_cast<Bytes>(std::exchange(in_use_, 0));
    const std::optional<CapturedFrame> frame = is_pcapng_ ? next_block() : next_record();
    if (in_use_ == 0) break;
    if (!frame) continue;
    const LinkType type = interfaces_[frame->interface].link_type;
    if (type == LinkType::kEthernet || is_supported(type)) {
      ++frames_;
      return frame;
    }
    ++unsupported_frames_;
    unsupported_type_ = type;
  }
  if (frames_ == 0 && unsupported_frames_ > 0)
    throw InputError(name_ + ": " + describe_unsupported(unsupported_type_));
  return std::nullopt;
}

std::optional<CapturedFrame> CaptureReader::next_record() {
  constexpr std::size_t kHeaderSize = 16;
  const std::size_t kept = has(kHeaderSize) ? word_at<std::uint32_t>(8) : 0;
  if (kept > kLargestRecord || !has(kHeaderSize + kept)) {
    stop(kept > kLargestRecord ? kDamaged : kCutOff);
    return std::nullopt;
  }
  in_use_ = kHeaderSize + kept;
  const std::int64_t tick = interfaces_[0].ticks_per_second == 1'000'000 ? 1000 : 1;
  return CapturedFrame{std::chrono::seconds(word_at<std::uint32_t>(0)) +
                           std::chrono::nanoseconds(tick * word_at<std::uint32_t>(4)),
                       0, std::span(buffer_).subspan(start_ + kHeaderSize, kept), word_at<std::uint32_t>(12)};
}

std::optional<CapturedFrame> CaptureReader::next_block() {
  constexpr std::size_t kSmallestBlock = 12;
  if (!has(kSmallestBlock)) {
    stop(kCutOff);
    return std::nullopt;
  }
  const auto type = word_at<std::uint32_t>(0);
  if (type == pcapng::kSectionHeader) {
    if (word_at<std::uint32_t>(8) != pcapng::kByteOrderMagic) is_swapped_ = !is_swapped_;
    section_start_ = interfaces_.size();
  }
  const std::size_t length = word_at<std::uint32_t>(4);
  const bool is_sound = length >= kSmallestBlock && length <= kLargestRecord && length % 4 == 0;
  if (!is_sound || !has(length) || word_at<std::uint32_t>(length - 4) != length) {
    stop(is_sound && end_ - start_ < length ? kCutOff : kDamaged);
    return std::nullopt;
  }
  in_use_ = length;
  if (type == pcapng::kInterfaceDescription) read_interface(length);
  const bool holds_frame =
      type == pcapng::kEnhancedPacket || type == pcapng::kSimplePacket || type == pcapng::kObsoletePacket;
  return holds_frame ? frame_in_block(type, length) : std::nullopt;
}

std::optional<CapturedFrame> CaptureReader::frame_in_block(std::uint32_t type, std::size_t length) {
  const bool is_simple = type == pcapng::kSimplePacket;
  const std::size_t header = is_simple ? 12 : 28;
  if (length >= header + 4) {
    const std::size_t number =
        type == pcapng::kObsoletePacket ? word_at<std::uint16_t>(8) : word_at<std::uint32_t>(8);
    const std::size_t interface = section_start_ + (is_simple ? 0 : number);
    const auto size = word_at<std::uint32_t>(header - 4);
    const std::size_t kept =
        is_simple ? std::min<std::size_t>(size, length - header - 4) : word_at<std::uint32_t>(20);
    if (interface < interfaces_.size() && kept <= length - header - 4) {
      const std::uint64_t ticks =
          is_simple ? 0 : std::uint64_t{word_at<std::uint32_t>(12)} << 32U | word_at<std::uint32_t>(16);
      return CapturedFrame{time_of(ticks, interfaces_[interface].ticks_per_second),
                           static_cast<std::uint32_t>(interface),
                           std::span(buffer_).subspan(start_ + header, kept), size};
    }
  }
  stop(kDamaged);
  return std::nullopt;
}

void CaptureReader::read_interface(std::size_t length) {
  constexpr std::size_t kFirstOption = 16;
  if (length < kFirstOption + 4 || interfaces_.size() == kMostInterfaces) return stop(kDamaged);
  CaptureInterface& interface =
      interfaces_.emplace_back(CaptureInterface{LinkType{word_at<std::uint16_t>(8)}});
  for (std::size_t at = kFirstOption; at + 8 <= length;) {
    const auto code = word_at<std::uint16_t>(at);
    const std::size_t size = word_at<std::uint16_t>(at + 2);
    at += 4;
    if (at + size + 4 > length) return;
    const std::uint8_t* const value = &buffer_[start_ + at];
    if (code == pcapng::kName)
      interface.name.assign(value, std::find(value, value + std::min<std::size_t>(size, 200), 0));
    if (code == pcapng::kSpeed && size == 8) {
      const auto speed = word_at<std::int64_t>(at);
      if (speed >= kSlowestLink.in_bps() && speed <= kFastestLink.in_bps())
        interface.speed = Rate::bps(speed);
    }
    if (code == pcapng::kTimeResolution && size == 1) interface.ticks_per_second = ticks_in_a_second(*value);
    at += (size + 3) / 4 * 4;
  }
}

std::vector<std::string> CaptureReader::warnings() const {
  std::vector<std::string> texts;
  if (!fault_.empty()) texts.push_back(fault_);
  if (unsupported_frames_ > 0)
    texts.push_back(fmt::format("{}: {} frames were passed over: {}", name_, unsupported_frames_,
                                describe_unsupported(unsupported_type_)));
  return texts;
}

}  // namespace sluice

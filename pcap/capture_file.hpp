// Reads pcap and pcapng (draft-ietf-opsawg-pcap and -pcapng). libpcap will not do: it hides which interface a
// frame is from, and refuses a file whose interfaces differ.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace sluice {

namespace pcapng {

inline constexpr std::uint32_t kSectionHeader = 0x0A0D0D0A;
inline constexpr std::uint32_t kInterfaceDescription = 1;
inline constexpr std::uint32_t kObsoletePacket = 2;
inline constexpr std::uint32_t kSimplePacket = 3;
inline constexpr std::uint32_t kInterfaceStatistics = 5;
inline constexpr std::uint32_t kEnhancedPacket = 6;
inline constexpr std::uint32_t kByteOrderMagic = 0x1A2B3C4D;
// An interface's options.
inline constexpr std::uint16_t kName = 2;
inline constexpr std::uint16_t kSpeed = 8;
inline constexpr std::uint16_t kTimeResolution = 9;

}  // namespace pcapng

enum class LinkType : std::uint16_t {
  kEthernet = 1,
  kRawIp = 101,
  kCooked = 113,
  kIpv4 = 228,
  kIpv6 = 229,
  kCooked2 = 276
};

struct CaptureInterface {
  LinkType link_type = LinkType::kEthernet;
  std::string name{};
  std::optional<Rate> speed{};
  std::uint64_t ticks_per_second = 1'000'000;
};

struct CapturedFrame {
  std::chrono::nanoseconds at;  ///< since 1970
  std::uint32_t interface;      ///< counted on through all sections
  std::span<const std::uint8_t> bytes;
  Bytes size;  ///< before any snap length
};

class CaptureReader {
 public:
  /// "-" is standard input. All calls throw InputError.
  explicit CaptureReader(const std::string& path);
  CaptureReader(const CaptureReader&) = delete;
  CaptureReader& operator=(const CaptureReader&) = delete;
  ~CaptureReader();

  /// The bytes last until the next call. Nothing at the end, or where the file is cut off or damaged.
  std::optional<CapturedFrame> next();

  [[nodiscard]] const std::vector<CaptureInterface>& interfaces() const { return interfaces_; }
  /// Why it ended early, and what it passed over.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  /// Whether so many bytes are there from `start_` on.
  bool has(std::size_t count);
  template <class Word>
  [[nodiscard]] Word word_at(std::size_t offset) const;
  void read_heading();
  std::optional<CapturedFrame> next_record();
  std::optional<CapturedFrame> next_block();
  std::optional<CapturedFrame> frame_in_block(std::uint32_t type, std::size_t length);
  void read_interface(std::size_t length);
  void stop(const char* problem);

  std::string name_;
  int descriptor_;
  std::vector<std::uint8_t> buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::size_t in_use_ = 0;  // by the last frame
  Bytes offset_ = 0;        // of start_ in the file
  bool is_pcapng_ = false;
  bool is_swapped_ = false;
  std::vector<CaptureInterface> interfaces_;
  std::size_t section_start_ = 0;  // in interfaces_
  std::int64_t frames_ = 0;
  std::int64_t unsupported_frames_ = 0;
  LinkType unsupported_type_{};
  std::string fault_;
};

}  // namespace sluice

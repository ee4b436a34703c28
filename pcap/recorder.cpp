#include "pcap/recorder.hpp"

#include <boost/lockfree/spsc_queue.hpp>

#include "core/error.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

constexpr std::size_t kQueueBytes = 32 * kMiB;
constexpr Bytes kMostHeld = 64 * kMiB;
constexpr Bytes kFrameOverhead = 32;
constexpr Bytes kStatisticsSize = 40;

template <class... Words>
void append_words(std::string& block, Words... words) {
  (block.append(reinterpret_cast<const char*>(&words), sizeof words), ...);
}

void append_padded(std::string& block, std::string_view bytes) {
  block.append(bytes).append(-bytes.size() % 4, '\0');
}

void append_option(std::string& block, std::uint16_t code, std::string_view value) {
  append_words(block, code, static_cast<std::uint16_t>(value.size()));
  append_padded(block, value);
}

void append_time(std::string& block, std::chrono::nanoseconds time) {
  append_words(block, static_cast<std::uint32_t>(time.count() >> 32),
               static_cast<std::uint32_t>(time.count()));
}

constexpr auto kComesLater = [](const auto& one, const auto& other) {
  return std::tuple(one.heading.at, one.heading.interface, one.number) >
         std::tuple(other.heading.at, other.heading.interface, other.number);
};

}  // namespace

/// Each frame is its bytes in one ring, and then its heading in the other.
struct Recorder::Queue {
  explicit Queue(std::size_t room, std::size_t interfaces)
      : bytes(room), headings(room / 64), missed(interfaces) {}

  boost::lockfree::spsc_queue<std::uint8_t> bytes;
  boost::lockfree::spsc_queue<Heading> headings;
  std::vector<std::int64_t> missed;  // by interface
  std::int64_t over_limit = 0;
};

Recorder::Recorder(const std::filesystem::path& path, Config config)
    : config_(std::move(config)), file_(path, std::ios::binary) {
  constexpr std::uint16_t kApplication = 4;
  append_words(block_, pcapng::kByteOrderMagic, std::uint16_t{1}, std::uint16_t{0}, std::int64_t{-1});
  append_option(block_, kApplication, "Sluice " SLUICE_VERSION);
  append_option(block_, 0, "");
  write_block(pcapng::kSectionHeader);
  for (const CaptureInterface& interface : config_.interfaces) {
    append_words(block_, LinkType::kEthernet, std::uint16_t{0},
                 static_cast<std::uint32_t>(config_.snap_length));
    append_option(block_, pcapng::kName, std::string_view(interface.name).substr(0, 1000));
    append_words(block_, pcapng::kSpeed, std::uint16_t{8}, interface.speed.value().in_bps());
    append_option(block_, pcapng::kTimeResolution, "\x09");
    append_option(block_, 0, "");
    write_block(pcapng::kInterfaceDescription);
  }
  written_ += kStatisticsSize * std::ssize(config_.interfaces);
  if (!config_.is_live) return;
  writer_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!drain_queues()) std::this_thread::sleep_for(5ms);
    }
  });
}

Recorder::~Recorder() = default;

Recorder::Input Recorder::add_input() {
  const std::scoped_lock lock(queues_lock_);
  Queue& queue = *queues_.emplace_back(
      std::make_unique<Queue>(config_.is_live ? kQueueBytes : 0, config_.interfaces.size()));
  return [this, &queue](std::uint32_t interface, Time at, const Frame& frame) {
    if (is_full_.load(std::memory_order_relaxed)) return static_cast<void>(++queue.over_limit);
    // A header-only frame's payload and ICRC are left to the writer.
    const std::span<const std::uint8_t> bytes = frame.stored().first(
        frame.is_whole() ? static_cast<std::size_t>(std::min(frame.size(), config_.snap_length))
                         : frame.stored().size());
    const Heading heading{at, interface, static_cast<std::uint32_t>(frame.size()),
                          static_cast<std::uint32_t>(bytes.size()), !frame.is_whole()};
    if (!config_.is_live) return hold({heading, {bytes.begin(), bytes.end()}});
    if (queue.bytes.write_available() < bytes.size() || queue.headings.write_available() == 0)
      return static_cast<void>(++queue.missed[interface]);
    queue.bytes.push(bytes.data(), bytes.size());
    queue.headings.push(heading);
  };
}

/// Returns whether there was anything. It takes the oldest first, so that no lcore's frames fall behind.
bool Recorder::drain_queues() {
  const std::scoped_lock lock(queues_lock_);
  for (int count = 0; count < 4096; ++count) {
    Queue* oldest = nullptr;
    for (const auto& queue : queues_) {
      if (queue->headings.read_available() == 0) continue;
      if (oldest == nullptr || queue->headings.front().at < oldest->headings.front().at) oldest = queue.get();
    }
    if (oldest == nullptr) return count > 0;
    Held frame{};
    oldest->headings.pop(frame.heading);
    frame.bytes.resize(frame.heading.stored);
    oldest->bytes.pop(frame.bytes.data(), frame.bytes.size());
    hold(std::move(frame));
  }
  return true;
}

void Recorder::hold(Held frame) {
  latest_ = later(latest_, frame.heading.at);
  held_bytes_ += frame.heading.stored + kFrameOverhead;
  frame.number = handed_in_++;
  held_.push_back(std::move(frame));
  std::ranges::push_heap(held_, kComesLater);
  while (!held_.empty() && (held_.front().heading.at + config_.disorder < latest_ || held_bytes_ > kMostHeld))
    write_oldest();
}

void Recorder::write_oldest() {
  std::ranges::pop_heap(held_, kComesLater);
  auto [heading, bytes, number] = std::move(held_.back());
  held_.pop_back();
  held_bytes_ -= heading.stored + kFrameOverhead;
  const auto kept = static_cast<std::uint32_t>(std::min<Bytes>(heading.size, config_.snap_length));
  if (is_full_ || written_ + kFrameOverhead + (kept + 3) / 4 * 4 > config_.size_limit) {
    is_full_ = true;
    ++counts_.over_limit;
    return;
  }
  if (heading.is_header_only) {
    bytes.resize(heading.size);
    write_checksums(bytes, parse_layout(bytes));
  }
  append_words(block_, heading.interface);
  append_time(block_, config_.epoch + std::chrono::duration_cast<std::chrono::nanoseconds>(heading.at));
  append_words(block_, kept, heading.size);
  append_padded(block_, {reinterpret_cast<const char*>(bytes.data()), kept});
  write_block(pcapng::kEnhancedPacket);
  last_written_ = later(last_written_, heading.at);
  ++counts_.frames;
}

void Recorder::write_block(std::uint32_t type) {
  const auto length = static_cast<std::uint32_t>(block_.size() + 12);
  std::string start;
  append_words(start, type, length);
  append_words(block_, length);
  file_ << start << block_;
  block_.clear();
  written_ += length;
  if (file_ || error_ != 0) return;
  error_ = errno;
  is_full_ = true;
}

CaptureCounts Recorder::finish() {
  writer_ = {};
  while (drain_queues()) {
  }
  while (!held_.empty()) write_oldest();
  for (const auto& queue : queues_) counts_.over_limit += queue->over_limit;
  for (std::uint32_t interface = 0; interface < config_.interfaces.size(); ++interface) {
    constexpr std::uint16_t kDropped = 5;
    std::int64_t missed = 0;
    for (const auto& queue : queues_) missed += queue->missed[interface];
    counts_.missed += missed;
    append_words(block_, interface);
    append_time(block_, config_.epoch + std::chrono::duration_cast<std::chrono::nanoseconds>(last_written_));
    append_words(block_, kDropped, std::uint16_t{8}, missed);
    append_option(block_, 0, "");
    write_block(pcapng::kInterfaceStatistics);
  }
  file_.close();
  if (!file_) throw RunError(std::generic_category().message(error_ != 0 ? error_ : errno));
  return counts_;
}

}  // namespace sluice

// Writes frames to a pcapng file, in the order of their times.
#pragma once

#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <thread>

#include "pcap/capture_counts.hpp"
#include "pcap/capture_file.hpp"
#include "wire/frame.hpp"

namespace sluice {

class Recorder {
 public:
  struct Config {
    std::vector<CaptureInterface> interfaces;
    Bytes snap_length;
    Bytes size_limit;
    Time disorder;                   ///< how long after a frame an earlier one may still be handed in
    std::chrono::nanoseconds epoch;  ///< what time 0 is in the file
    bool is_live;                    ///< a thread of its own does the writing, and frames never wait for it
  };

  /// For one lcore. The frame stays the caller's.
  using Input = std::function<void(std::uint32_t interface, Time at, const Frame& frame)>;

  Recorder(const std::filesystem::path& path, Config config);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Input add_input();
  /// Once the inputs are quiet. Throws RunError if the file could not be written.
  CaptureCounts finish();

 private:
  struct Heading {
    Time at;
    std::uint32_t interface;
    std::uint32_t size;
    std::uint32_t stored;
    bool is_header_only;
  };

  struct Held {
    Heading heading;
    std::vector<std::uint8_t> bytes;
    std::uint64_t number = 0;  // keeps the order of a device's burst, whose frames share one time
  };

  struct Queue;

  bool drain_queues();
  void hold(Held frame);
  void write_oldest();
  void write_block(std::uint32_t type);

  Config config_;
  std::ofstream file_;
  int error_ = 0;
  std::string block_;
  Bytes written_ = 0;
  std::vector<Held> held_;  // a heap
  Bytes held_bytes_ = 0;
  std::uint64_t handed_in_ = 0;
  Time last_written_{};
  Time latest_{};
  CaptureCounts counts_;
  std::atomic<bool> is_full_ = false;
  std::mutex queues_lock_;  // never taken by an input
  std::vector<std::unique_ptr<Queue>> queues_;
  std::jthread writer_;
};

}  // namespace sluice

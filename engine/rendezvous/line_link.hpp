#pragma once

#include <poll.h>

#include <chrono>

#include "core/shallow_json.hpp"
#include "core/units.hpp"
#include "testbed/control/sockets.hpp"

namespace sluice {

/// Lines of JSON over a socket, without waiting. Each end sends an empty line now and then, so that the other
/// can tell a process that is busy from one that is gone.
class LineLink {
 public:
  using Json = nlohmann::json;
  using Clock = std::chrono::steady_clock;

  explicit LineLink(Socket socket) : socket_(std::move(socket)) {}

  void send(const Json& message) {
    unsent_ += message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }
  [[nodiscard]] pollfd wanted_events() const {
    return {socket_.descriptor(), static_cast<short>(POLLIN | (unsent_.empty() ? 0 : POLLOUT)), 0};
  }

  /// Moves what it can, and gives the messages that have come. Garbage ends the link.
  std::vector<Json> exchange() {
    const Clock::time_point now = Clock::now();
    if (now > next_beat_ && unsent_.empty()) {
      unsent_ = "\n";
      next_beat_ = now + 250ms;
    }
    const std::size_t had = received_.size();
    is_open_ = is_open_ && socket_.read_some(received_) && received_.size() < kLongestLine;
    // A failed write does not end it: the reason may be waiting to be read.
    if (!socket_.write_some(unsent_)) unsent_.clear();
    if (received_.size() > had) last_heard_ = now;

    std::vector<Json> messages;
    std::size_t start = 0;
    try {
      for (std::size_t end = received_.find('\n', had); end != std::string::npos && is_open_;
           end = received_.find('\n', start)) {
        if (end > start)
          messages.push_back(parse_object(std::string_view(received_).substr(start, end - start)));
        start = end + 1;
      }
    } catch (const InputError&) {
      is_open_ = false;
    }
    received_.erase(0, start);
    return messages;
  }

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool has_unsent() const { return is_open_ && !unsent_.empty(); }
  [[nodiscard]] Time silence() const { return Clock::now() - last_heard_; }

 private:
  static constexpr std::size_t kLongestLine = 256 * kMiB;

  static Json parse_object(std::string_view line) {
    Json message = parse_shallow_json(line);
    if (!message.is_object()) throw InputError("expected an object");
    return message;
  }

  Socket socket_;
  std::string received_;
  std::string unsent_;
  bool is_open_ = true;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point next_beat_{};
};

}  // namespace sluice

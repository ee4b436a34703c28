#pragma once

#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>

#include "core/shallow_json.hpp"
#include "core/sockets.hpp"

namespace sluice {

/// Lines of JSON over a socket, which move while its context runs. Each end sends an empty line now and then,
/// so that the other can tell a process that is busy from one that is gone.
class LineLink : public std::enable_shared_from_this<LineLink> {
 public:
  using Json = nlohmann::json;
  using Clock = std::chrono::steady_clock;

  explicit LineLink(Tcp::socket socket) : socket_(std::move(socket)) {}

  static std::shared_ptr<LineLink> open(Tcp::socket socket) {
    error_code ignored;
    socket.set_option(Tcp::no_delay(true), ignored);
    auto link = std::make_shared<LineLink>(std::move(socket));
    link->read_line();
    return link;
  }

  void close() {
    is_open_ = false;
    error_code ignored;
    socket_.close(ignored);
  }

  void send(const Json& message) { send_line(message.dump(-1, ' ', false, Json::error_handler_t::replace)); }

  /// The messages that have come. It must be asked a few times a second, for the empty lines to go.
  std::vector<Json> take_messages() {
    if (Clock::now() > next_beat_ && sending_.empty()) {
      send_line("");
      next_beat_ = Clock::now() + 250ms;
    }
    return std::exchange(messages_, {});
  }

  /// Garbage ends the link too.
  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool has_unsent() const { return is_open_ && !sending_.empty(); }
  [[nodiscard]] Time silence() const { return Clock::now() - last_heard_; }

 private:
  static constexpr std::size_t kLongestLine = 256 * kMiB;

  void read_line() {
    asio::async_read_until(socket_, asio::dynamic_buffer(received_, kLongestLine), '\n',
                           [self = shared_from_this()](error_code error, std::size_t size) {
                             self->is_open_ = !error && self->take_line(size);
                             if (self->is_open_) self->read_line();
                           });
  }

  bool take_line(std::size_t size) try {
    last_heard_ = Clock::now();
    if (size > 1) {
      Json message = parse_shallow_json(std::string_view(received_).substr(0, size - 1));
      if (!message.is_object()) return false;
      messages_.push_back(std::move(message));
    }
    received_.erase(0, size);
    return true;
  } catch (const InputError&) {
    return false;
  }

  void send_line(const std::string& line) {
    waiting_ += line + "\n";
    if (sending_.empty()) write();
  }

  /// A failed write does not end the link: the reason may be waiting to be read.
  void write() {
    sending_ = std::exchange(waiting_, {});
    if (sending_.empty()) return;
    asio::async_write(socket_, asio::buffer(sending_),
                      [self = shared_from_this()](error_code, std::size_t) { self->write(); });
  }

  Tcp::socket socket_;
  std::string received_;
  std::vector<Json> messages_;
  std::string sending_;
  std::string waiting_;
  bool is_open_ = true;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point next_beat_{};
};

/// Until something has happened, but for 100 ms at most.
inline void run_briefly(asio::io_context& io) {
  io.restart();
  io.run_one_for(100ms);
  io.poll();
}

}  // namespace sluice

#include "engine/rendezvous/hub.hpp"

#include <fmt/format.h>

#include <list>
#include <set>
#include <sstream>

#include "core/quantity.hpp"
#include "engine/rendezvous/line_link.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

std::string name_hosts(const std::vector<HostId>& hosts) {
  return hosts.size() == 1 ? fmt::format("host{}", hosts[0]) : "hosts " + kind::HostList::print(hosts).text();
}

std::string first_difference(const std::string& ours, const std::string& theirs, const std::string& us,
                             const std::string& them) {
  std::istringstream our_lines(ours);
  std::istringstream their_lines(theirs);
  std::string table;
  while (true) {
    std::string our_line;
    std::string their_line;
    std::getline(our_lines, our_line);
    std::getline(their_lines, their_line);
    if (our_line != their_line || (!our_lines && !their_lines))
      return fmt::format("the scenarios differ{}: {} has `{}`, and {} `{}`", table, us, our_line, them,
                         their_line);
    if (our_line.starts_with('[')) table = " in " + our_line;
  }
}

class Hub {
 public:
  Hub(asio::io_context& io, Tcp::acceptor& listener, const RendezvousTerms& terms)
      : io_(io), terms_(terms), missing_(terms.all_hosts.begin(), terms.all_hosts.end()) {
    accept_each(listener,
                [this](Tcp::socket socket) { guests_.push_back({LineLink::open(std::move(socket))}); });
  }

  void step() {
    run_briefly(io_);
    for (Guest& guest : guests_) hear(guest);
    finish_round();
    guests_.remove_if([this](const Guest& guest) { return has_gone(guest); });
    if (!missing_.empty() && LineLink::Clock::now() - opened_ > terms_.timeout)
      fail(fmt::format("{} did not come to {} within {}", name_hosts({missing_.begin(), missing_.end()}),
                       terms_.address, format_time(terms_.timeout)));
  }

  [[nodiscard]] bool is_needed() const { return !missing_.empty() || !guests_.empty(); }

 private:
  struct Guest {
    std::shared_ptr<LineLink> link;
    std::vector<HostId> hosts{};  // empty until it has said who it is
    std::optional<LineLink::Json> part{};
  };

  void hear(Guest& guest) {
    try {
      for (const LineLink::Json& message : guest.link->take_messages()) {
        if (guest.hosts.empty()) {
          admit(guest, message.at("hosts").get<std::vector<HostId>>(),
                message.at("scenario").get<std::string>());
        } else if (message.contains("error")) {
          fail(fmt::format("{} gave up: {}", name_hosts(guest.hosts), message["error"].get<std::string>()));
        } else {
          guest.part = message.at("part");
        }
      }
    } catch (const LineLink::Json::exception&) {
      // A stranger is left to fall silent or go.
      if (!guest.hosts.empty()) fail(name_hosts(guest.hosts) + " said something that makes no sense");
    }
  }

  void admit(Guest& guest, const std::vector<HostId>& hosts, const std::string& scenario) {
    if (hosts.empty()) return;
    guest.hosts = hosts;
    if (failure_) guest.link->send({{"error", *failure_}});
    if (scenario != terms_.scenario)
      fail(first_difference(terms_.scenario, scenario, name_hosts(terms_.own_hosts), name_hosts(hosts)));
    for (const HostId host : hosts) {
      if (missing_.erase(host) == 0)
        fail(fmt::format("two processes run host{}; give each its own rank", host));
    }
  }

  void finish_round() {
    const auto is_ready = [](const Guest& guest) { return guest.hosts.empty() || guest.part; };
    if (failure_ || !missing_.empty() || !std::ranges::all_of(guests_, is_ready)) return;
    LineLink::Json parts = LineLink::Json::array();
    for (Guest& guest : guests_) {
      if (guest.part) parts.push_back(std::exchange(guest.part, std::nullopt).value());
    }
    for (Guest& guest : guests_) {
      if (!guest.hosts.empty()) guest.link->send({{"parts", parts}});
    }
  }

  /// After the last round this fails the rendezvous too, but that is behind the round's answer, and nobody
  /// asks.
  bool has_gone(const Guest& guest) {
    if (guest.link->is_open() && guest.link->silence() < terms_.timeout) return false;
    if (!guest.hosts.empty())
      fail(name_hosts(guest.hosts) + (guest.link->is_open()
                                          ? " has been silent for " + format_time(terms_.timeout)
                                          : " ended before the jobs did"));
    guest.link->close();
    return true;
  }

  void fail(const std::string& reason) {
    if (failure_) return;
    failure_ = reason;
    for (Guest& guest : guests_) {
      if (!guest.hosts.empty()) guest.link->send({{"error", reason}});
    }
  }

  asio::io_context& io_;
  const RendezvousTerms& terms_;
  LineLink::Clock::time_point opened_ = LineLink::Clock::now();
  std::set<HostId> missing_;
  std::list<Guest> guests_;
  std::optional<std::string> failure_;
};

}  // namespace

void serve_rendezvous(const std::stop_token& stop, asio::io_context& io, Tcp::acceptor& listener,
                      const RendezvousTerms& terms) {
  Hub hub(io, listener, terms);
  while (!stop.stop_requested()) hub.step();
  for (const auto end = LineLink::Clock::now() + 2s; hub.is_needed() && LineLink::Clock::now() < end;)
    hub.step();
}

}  // namespace sluice

// Controllers and balancers that are Python classes. sluice/_hosting.py has the other half of each call.
#include <pybind11/stl.h>

#include <cmath>

#include "cc/switch_algorithm.hpp"
#include "python/bridge.hpp"
#include "switch/policy/algorithm_choice.hpp"

namespace sluice::python {
namespace {

/// What both kinds have: settings and variables. It wraps a _hosting.Hosted.
template <class Base>
class Hosted : public Base {
 public:
  explicit Hosted(std::string name) : name_(std::move(name)) {
    with_python(name_, [this] {
      host_.object = py::module_::import("sluice._hosting").attr("Hosted")(name_);
      for (const auto& [key, value] : host_.object.attr("settings").template cast<Values>())
        values_[key] = value;
      for (const py::handle each : host_.object.attr("variables"))
        variables_.push_back({each.cast<std::string>(), ""});
    });
  }

  [[nodiscard]] std::vector<Variable> variables() const override { return variables_; }

  void declare(Settings& settings) override {
    constexpr double kAny = 1e18;
    for (auto& entry : values_) {
      const auto add = [&](auto* value, auto kind) {
        if (value == nullptr) return;
        settings.add(entry.first, *value, kind, "").then([this, &entry] {
          with_python(name_, [&] { host_.object.attr("settings")[py::str(entry.first)] = entry.second; });
        });
      };
      add(std::get_if<bool>(&entry.second), kind::Flag{});
      add(std::get_if<std::int64_t>(&entry.second),
          kind::Integer{static_cast<std::int64_t>(-kAny), static_cast<std::int64_t>(kAny)});
      add(std::get_if<double>(&entry.second), kind::Number{-kAny, kAny});
      add(std::get_if<std::string>(&entry.second), kind::Text{});
    }
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const py::object& host() const { return host_.object; }
  /// Of the class.
  [[nodiscard]] bool says(const char* trait) const {
    return with_python(name_, [&] { return host().attr("says")(trait).template cast<bool>(); });
  }

 private:
  using Values = std::map<std::string, std::variant<bool, std::int64_t, double, std::string>>;

  std::string name_;
  Reference host_;
  Values values_;
  std::vector<Variable> variables_;
};

std::vector<double> trace_of(const std::string& name, const Reference& driver) {
  return with_python(name, [&] { return driver.object.attr("trace")().cast<std::vector<double>>(); });
}

std::optional<double> in_us(const std::optional<Time>& time) {
  return time ? std::optional(to_us(*time)) : std::nullopt;
}

/// Which events the class has a method for. The rest need not reach Python.
struct Events {
  bool ack;
  bool cnp;
  bool loss;
  bool message;
};

class PythonFlow final : public Controller {
 public:
  PythonFlow(const FlowContext& flow, const Hosted<Algorithm>& algorithm, Events events)
      : Controller(flow), name_(algorithm.name()), events_(events), access_(*flow.access) {
    RandomStream draws = flow.draws;
    with_python(name_, [&] {
      driver_.object = algorithm.host().attr("start_flow")(
          flow.identity.source, flow.identity.destination, flow.identity.queue_pair, line_rate(),
          to_us(flow.base_rtt), bytes_in(flow.base_rtt), flow.mtu, draws.next());
      follow(driver_.object.attr("decision")(0.0));
    });
  }

  void on_ack(Time now, const Ack& ack) override {
    if (events_.ack) {
      tell("ack", now, ack.newly_acknowledged, ack.total_acknowledged, ack.total_sent, ack.in_flight,
           access_.backlog().unsent, in_us(ack.rtt), ack.marked > 0);
    } else if (told_line_rate_ != line_rate() || told_rate_ != decision().rate_bps) {
      tell("decision", now);  // a link event has replaced the class's own rate
    }
  }
  void on_cnp(Time now, Bytes /*total_bytes_sent*/) override {
    if (events_.cnp) tell("cnp", now);
  }
  void on_loss(Time now, const Loss& loss) override {
    if (events_.loss) tell("loss", now, static_cast<int>(loss.signal), loss.size, loss.in_flight);
  }
  void on_message(Time now, Bytes size) override {
    if (events_.message) tell("message", now, size);
  }
  void on_timer(Time now) override { tell("timer", now); }

  [[nodiscard]] std::vector<double> trace(Time /*now*/) const override { return trace_of(name_, driver_); }

 private:
  template <class... Arguments>
  void tell(const char* event, Time now, const Arguments&... arguments) {
    with_python(name_, [&] {
      if (std::exchange(told_line_rate_, line_rate()) != line_rate())
        driver_.object.attr("follow_link")(line_rate());
      follow(driver_.object.attr(event)(to_us(now), arguments...));
    });
  }

  void follow(const py::object& decision) {
    const auto [rate_bps, window_bytes, wake_at_us] = decision.cast<std::tuple<double, double, double>>();
    decide().rate_bps = told_rate_ = rate_bps;
    decide().window_bytes = window_bytes;
    decide().wake_at =
        wake_at_us < to_us(kNever) ? Time{std::llround(std::max(wake_at_us, 0.0) * 1e6)} : kNever;
  }

  const std::string& name_;
  Events events_;
  const SenderAccess& access_;
  double told_line_rate_ = line_rate();
  double told_rate_ = 0;
  Reference driver_;
};

class PythonController final : public Hosted<Algorithm> {
 public:
  using Hosted::Hosted;

  [[nodiscard]] Needs needs() const override { return {.feedback = events_.ack, .marks = heeds_marks_}; }
  [[nodiscard]] std::optional<Time> cnp_interval() const override {
    return events_.cnp ? std::optional<Time>(4us) : std::nullopt;
  }
  [[nodiscard]] std::unique_ptr<Controller> start_flow(const FlowContext& flow) const override {
    return std::make_unique<PythonFlow>(flow, *this, events_);
  }

 private:
  Events events_{says("on_ack"), says("on_cnp"), says("on_loss"), says("on_message")};
  bool heeds_marks_ = says("heeds_marks");
};

class PythonSwitch final : public SwitchLogic {
 public:
  PythonSwitch(SwitchAccess& access, const Hosted<SwitchAlgorithm>& algorithm)
      : name_(algorithm.name()), access_(access) {
    with_python(name_,
                [&] { driver_.object = algorithm.host().attr("start_switch")(access.draws().next()); });
  }

  PortId choose(SwitchPacket& packet, std::span<const PortId> ports) override {
    return with_python(name_, [&] {
      py::list offered;
      for (const PortId port : ports)
        offered.append(py::make_tuple(port, access_.rate(port).as_double(), access_.port_queued(port)));
      return driver_.object
          .attr("choose")(offered, to_us(packet.now), packet.size, packet.priority, packet.source_edge,
                          packet.destination_edge, packet.flow, packet.hash, packet.queue_pair, packet.psn,
                          packet.is_data)
          .cast<PortId>();
    });
  }

  [[nodiscard]] std::vector<double> trace(Time /*now*/) const override { return trace_of(name_, driver_); }

 private:
  const std::string& name_;
  const SwitchAccess& access_;
  Reference driver_;
};

class PythonBalancer final : public Hosted<SwitchAlgorithm> {
 public:
  using Hosted::Hosted;

  [[nodiscard]] SwitchTraits traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<SwitchLogic> start_switch(SwitchAccess& access) const override {
    return std::make_unique<PythonSwitch>(access, *this);
  }

 private:
  SwitchTraits traits_{.balances = true, .sprays = says("sprays")};
};

}  // namespace

void bind_algorithms(py::module_& module) {
  module.def("add_controller", [](const std::string& name) {
    add_algorithm(ComponentKind::kController, name,
                  [name] { return std::make_unique<PythonController>(name); });
  });
  module.def("add_balancer", [](const std::string& name) {
    require_free_balancer_name(name);
    add_algorithm(ComponentKind::kSwitchAlgorithm, name,
                  [name] { return std::make_unique<PythonBalancer>(name); });
  });
  module.def("review_balancer", review_balancer);
  module.def("load_plugin", [](const std::string& path) {
    load_plugin(path);
    list_algorithms_as_balancers();
  });
}

}  // namespace sluice::python

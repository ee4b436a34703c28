// A congestion controller as a plugin: a window that grows by a step each round trip, and shrinks on a mark.
// docs/plugins.md walks through it.
#include "cc/registry.hpp"

namespace {

using namespace sluice;  // NOLINT(google-build-using-namespace): the whole file is about it

struct AimdParameters {
  double keep = 0.7;
  Bytes step = 4 * kKiB;
};

class AimdFlow final : public Controller {
 public:
  AimdFlow(const FlowContext& flow, const AimdParameters& parameters)
      : Controller(flow),
        parameters_(parameters),
        smallest_(static_cast<double>(flow.mtu)),
        largest_(8 * bytes_in(flow.base_rtt)) {
    decide().window_bytes = largest_;
  }

  void on_ack(Time /*now*/, const Ack& ack) override {
    saw_mark_ |= ack.marked > 0;
    if (!round_.is_over(ack)) return;
    const double window = decision().window_bytes;
    decide().window_bytes =
        std::clamp(saw_mark_ ? window * parameters_.keep : window + static_cast<double>(parameters_.step),
                   smallest_, largest_);
    cuts_ += saw_mark_ ? 1 : 0;
    saw_mark_ = false;
    round_.restart(ack);
  }

  void on_loss(Time /*now*/, const Loss& /*loss*/) override { saw_mark_ = true; }

  [[nodiscard]] std::vector<double> trace(Time /*now*/) const override { return {cuts_}; }

 private:
  const AimdParameters& parameters_;
  double smallest_;
  double largest_;
  RoundTrip round_;
  bool saw_mark_ = false;
  double cuts_ = 0;
};

class Aimd final : public Algorithm {
 public:
  [[nodiscard]] std::string summary() const override { return "Additive increase, multiplicative decrease."; }
  [[nodiscard]] Needs needs() const override { return {.feedback = true, .marks = true}; }
  [[nodiscard]] std::vector<Variable> variables() const override {
    return {{"cuts", "How often it has shrunk."}};
  }

  void declare(Settings& settings) override {
    settings.add("keep", parameters_.keep, kind::Number{0.1, 1},
                 "The share of the window that a mark leaves.");
    settings.add("step", parameters_.step, kind::Size{1, kMiB}, "What a round trip without one adds.");
  }

  [[nodiscard]] std::unique_ptr<Controller> start_flow(const FlowContext& flow) const override {
    return std::make_unique<AimdFlow>(flow, parameters_);
  }

 private:
  AimdParameters parameters_;
};

const bool kAimd = register_algorithm<Aimd>("aimd");

}  // namespace

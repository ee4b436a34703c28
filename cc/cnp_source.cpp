// DCQCN's notification point (Zhu et al., section 3.1): a mark draws a CNP at once, unless the flow's last
// was less than the interval ago; then one goes when the interval ends.
#include <vector>

#include "cc/receiver.hpp"
#include "core/fifo.hpp"

namespace sluice {
namespace {

class CnpSource final : public ReceiverController {
 public:
  FlowId add_flow(const IncomingFlow& flow) override {
    flows_.push_back({flow, flow.cnp_interval ? Time{} : kNever});
    return static_cast<FlowId>(flows_.size() - 1);
  }

  Time on_mark(Time now, FlowId id, Feedback& feedback) override {
    flows_[id].is_owed = true;
    return on_timer(now, id, feedback);
  }

  Time on_timer(Time now, FlowId id, Feedback& feedback) override {
    Flow& flow = flows_[id];
    if (flow.is_owed && flow.next_allowed <= now) {
      flow.is_owed = false;
      flow.next_allowed = now + flow.cnp_interval.value();
      flow.due.push(now + flow.cnp_delay);
    }
    for (; !flow.due.empty() && flow.due.front() <= now; flow.due.pop()) feedback.send_cnp();
    return earlier(flow.is_owed ? flow.next_allowed : kNever, flow.due.empty() ? kNever : flow.due.front());
  }

 private:
  struct Flow : IncomingFlow {
    Time next_allowed;
    bool is_owed = false;
    Fifo<Time> due{};
  };

  std::vector<Flow> flows_;
};

}  // namespace

std::unique_ptr<ReceiverController> make_cnp_source() { return std::make_unique<CnpSource>(); }

}  // namespace sluice

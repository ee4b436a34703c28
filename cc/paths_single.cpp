// No choice: a queue pair keeps one source port, as plain RoCE does.
#include "cc/registry.hpp"

namespace sluice {
namespace {

class SinglePath final : public PathAlgorithm {
 public:
  [[nodiscard]] std::string summary() const override { return "One path for each queue pair."; }
  [[nodiscard]] PathNeeds needs() const override { return {.sprays = false}; }
  [[nodiscard]] std::unique_ptr<PathChooser> start_flow(const PathContext& /*context*/) const override {
    return nullptr;
  }
};

const bool kSinglePath = register_algorithm<SinglePath>("single");

}  // namespace
}  // namespace sluice

// The summary's figures by flow size, of incasts and of queue lengths.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/results.hpp"

namespace sluice {

/// A group with unfinished members has no final figures, but it has bounds on them.
enum class Certainty : std::uint8_t { kFinal, kAtLeast };

// Each is null where there are no such results.
nlohmann::ordered_json by_size_json(const std::optional<SizeResults>& sizes, Certainty certainty);
nlohmann::ordered_json incasts_json(const std::optional<IncastResults>& incasts, Certainty certainty);
nlohmann::ordered_json queues_json(const std::optional<QueueResults>& queues);

}  // namespace sluice

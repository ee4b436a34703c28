#pragma once

#include "wire/format/byte_order.hpp"

namespace sluice {

/// How a job's messages get from the rank that has them to the rank that needs them.
enum class RdmaOperation { kWrite, kSend, kRead };

/// As the specification spells it.
constexpr const char* title_of(RdmaOperation operation) {
  if (operation == RdmaOperation::kWrite) return "WRITE";
  return operation == RdmaOperation::kSend ? "SEND" : "READ";
}

/// Under READ, the data's source SENDs this for each message. The data's sink READs the message, and then
/// SENDs this back as its release, after which the source may use its buffer again.
struct ReadOffer {
  Be64 address;
  Be64 size;
  Be32 key;
  Be32 tag;
};
static_assert(sizeof(ReadOffer) == 24);

}  // namespace sluice

#pragma once

#include "wire/format/address.hpp"
#include "wire/frame.hpp"

namespace sluice {

/// What a frame from a real port carries through the fabric beside its bytes, as the internal header of a
/// chassis switch does. It lives in the mbuf's hash field, which is the application's to use.
struct FabricTag {
  HostId origin;    ///< the host on whose cable it came in
  bool is_flooded;  ///< it is following the flooding tree, and must keep to it

  static FabricTag of(const rte_mbuf* mbuf) { return {mbuf->hash.usr >> 1U, (mbuf->hash.usr & 1U) != 0}; }
  void put_on(rte_mbuf* mbuf) const { mbuf->hash.usr = origin << 1U | (is_flooded ? 1U : 0U); }
};

}  // namespace sluice

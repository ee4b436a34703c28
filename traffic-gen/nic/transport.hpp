// The transports: how loss and reordering are repaired.
#pragma once

#include <memory>

#include "traffic-gen/nic/requester.hpp"
#include "traffic-gen/nic/responder.hpp"

namespace sluice {

struct TransportEnds {
  Framing framing;
  std::unique_ptr<Requester> (*make_requester)(const Connection&, const NicResources&);
  std::unique_ptr<Responder> (*make_responder)(const Connection&, const NicResources&);

  template <class TheRequester, class TheResponder>
  static TransportEnds of() {
    return {TheRequester::kFraming,
            [](const Connection& connection, const NicResources& nic) -> std::unique_ptr<Requester> {
              return std::make_unique<TheRequester>(connection, nic, TheRequester::kFraming);
            },
            [](const Connection& connection, const NicResources& nic) -> std::unique_ptr<Responder> {
              return std::make_unique<TheResponder>(connection, nic);
            }};
  }
};

TransportEnds go_back_n_transport();
TransportEnds out_of_order_transport();

std::unique_ptr<Requester> make_mrc_requester(const Connection& connection, const NicResources& nic);
std::unique_ptr<Responder> make_mrc_responder(const Connection& connection, const NicResources& nic);

inline TransportEnds ends_of(Transport transport) {
  if (transport == Transport::kMrc) return {Framing::kMrc, make_mrc_requester, make_mrc_responder};
  return transport == Transport::kRc ? go_back_n_transport() : out_of_order_transport();
}

}  // namespace sluice

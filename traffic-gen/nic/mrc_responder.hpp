#pragma once

#include "traffic-gen/nic/responder.hpp"

namespace sluice {

std::unique_ptr<Responder> make_mrc_responder(const Connection& connection, const NicResources& nic);

}  // namespace sluice

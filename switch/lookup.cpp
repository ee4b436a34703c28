// The stages that choose the egress port: the lookup, and then the balancer.
#include "switch/policy/flow_hash.hpp"
#include "switch/switch.hpp"
#include "wire/format/segments.hpp"

namespace sluice {

/// No host's number if the tables do not know it, or should learn from this frame.
HostId Switch::destination_of(const Frame& frame, Time now) const {
  const EthernetHeader& ethernet = ethernet_of(frame.data());
  const HostId host = host_with_mac(ethernet.destination);
  if (!on_real_ports_ ||
      (table_.is_host(host) && table_.is_host(host_with_mac(ethernet.source)) && !subnets_))
    return host;
  return learned_destination(frame, now);
}

HostId Switch::learned_destination(const Frame& frame, Time now) const {
  const EthernetHeader& ethernet = ethernet_of(frame.data());
  const FabricTag tag = frame.tag();
  if (tag.is_flooded || !addresses_->has_just_learned(ethernet.source, tag.origin, now)) return kNoHost;
  HostId host = host_with_mac(ethernet.destination);
  if (!table_.is_host(host)) host = addresses_->find(ethernet.destination, now);
  return host != tag.origin && joins(tag.origin, host) ? host : kNoHost;
}

[[gnu::noinline]] void Switch::on_lookup_miss(Metadata meta, Frame frame) {
  if (passes_agents(&SwitchAgent::on_lookup_miss, meta, frame)) forward(meta, std::move(frame), false);
}

/// By the source route, or else by the destination's MAC address. kNoPort if there is no way.
PortId Switch::look_up(const Metadata& meta, const Frame& frame) {
  if (meta.layout.outer == 0) return next_hop(destination_of(frame, meta.now), meta, frame);
  const PortId egress =
      segments::advance(header_at<Ipv6Header>(frame.data(), meta.layout.outer)).value_or(kNoPort);
  return egress < ports_.size() ? egress : kNoPort;
}

PortId Switch::next_hop(HostId destination, const Metadata& meta, const Frame& frame) {
  if (!table_.is_host(destination)) return kNoPort;
  const Attachment& attachment = table_.attachment_of(destination);
  if (table_.is_here(attachment)) return attachment.port;
  const std::span<const PortId> ports = table_.ports_to(attachment);
  return ports.size() == 1 ? ports.front() : balance({ports, attachment.edge}, meta, frame);
}

PortId Switch::balance(const NextHops& hops, const Metadata& meta, const Frame& frame) {
  if (!policies_.balancer || (meta.layout.bth == 0 && settings_.balance->sprays))
    return hashed_port(hops.ports, frame.data(), meta.layout, policies_.hash_salt);
  return policies_.balancer->choose({meta, frame}, hops, *this);
}

}  // namespace sluice

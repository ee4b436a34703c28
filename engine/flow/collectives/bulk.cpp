#include "engine/flow/collectives/bulk.hpp"

#include <numeric>

namespace sluice::flow {

Loads::Loads(const Collective& collective, std::uint32_t first_channel, const Program& program,
             const Servers& servers) {
  add_collective(collective, first_channel, program, servers);
}

Loads::Loads(const Program::Op& op, const Program& program, const Servers& servers) {
  if (op.kind == Step::Kind::kNested) {
    add_collective(program.collective_of(op), program.groups[program.instances[op.link].group].first_channel,
                   program, servers);
    return;
  }
  std::uint32_t channel = program.message_channel;
  for (const SendLowering::Part& part :
       program.slicer()->parts_of(op.amount, program.hosts[op.rank], program.hosts[op.peer])) {
    by_channel_.emplace_back();
    add({op.rank, op.peer, channel, part.size / part.slices, part.slices, 0}, program, servers);
    end_channel(part.size);
    channel += program.lowering->qps_per_channel();
  }
}

void Loads::add_collective(const Collective& collective, std::uint32_t first_channel, const Program& program,
                           const Servers& servers) {
  const auto rank_of = [&](Member member) { return collective.ranks()[static_cast<std::size_t>(member)]; };
  for (const auto& plan : collective.plans()) {
    const std::uint32_t channel = first_channel + collective.channel_of(by_channel_.size());
    by_channel_.emplace_back();
    plan->for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
      add({rank_of(from), rank_of(to), channel, size, count, 0}, program, servers);
    });
    end_channel(plan->total_bytes());
  }
}

/// Through the fabric, slices take a channel's queue pairs in turn.
void Loads::add(Load load, const Program& program, const Servers& servers) {
  const bool is_inside = servers.joins(program.hosts[load.from], program.hosts[load.to]);
  const Extent slices{0, load.count};
  const std::int64_t qps =
      std::min<std::int64_t>(is_inside ? 1 : program.lowering->qps_per_channel(), load.count);
  for (std::int64_t qp = 0; qp < qps; ++qp, ++load.channel) {
    load.count = slices.part(qp, qps).count;
    load.bytes = load.size * load.count;
    by_channel_.back().push_back(load);
  }
}

/// Some plans give only the size of their smallest pieces.
void Loads::end_channel(Bytes total) {
  std::vector<Load>& loads = by_channel_.back();
  std::vector<std::uint64_t> pairs;
  Extent missing{0, total};
  for (const Load& load : loads) {
    missing.count -= load.bytes;
    messages_ += static_cast<double>(load.count);
    pairs.push_back(pair_key(load.from, load.to));
  }
  for (std::int64_t index = 0; Load & load : loads)
    load.bytes += missing.part(index++, std::ssize(loads)).count;
  std::ranges::sort(pairs);
  connections_ += static_cast<double>(std::unique(pairs.begin(), pairs.end()) - pairs.begin());
  bytes_ += total;
}

void Loads::keep_only(std::span<const std::size_t> channels) {
  std::vector<std::vector<Load>> all = std::exchange(by_channel_, {});
  messages_ = connections_ = 0;
  bytes_ = 0;
  for (const std::size_t channel : channels) {
    Bytes total = 0;
    for (const Load& load : by_channel_.emplace_back(std::move(all[channel]))) total += load.bytes;
    end_channel(total);
  }
}

void Loads::keep_those_to(std::span<const Rank> receivers) {
  for (std::vector<Load>& of_channel : by_channel_)
    std::erase_if(of_channel, [&](const Load& load) { return std::ranges::count(receivers, load.to) == 0; });
  std::vector<std::size_t> all(by_channel_.size());
  std::iota(all.begin(), all.end(), 0);
  keep_only(all);
}

void Bulk::add_parts(const Loads& loads, const Experiment& experiment, Network& network) {
  const Job& own = experiment.jobs[job];
  const Bytes in_flight = most_in_flight();
  bytes = loads.bytes();
  for (const std::vector<Loads::Load>& of_channel : loads.by_channel()) {
    std::map<QueuePair, Work> works;
    for (const Loads::Load& load : of_channel) {
      if (experiment.servers.joins(own.hosts[load.from], own.hosts[load.to])) continue;
      for (std::uint32_t stripe = 0; stripe < own.stripes; ++stripe) {
        const auto [nics, channel] = own.nics_of({load.from, load.to}, load.channel * own.stripes + stripe);
        const NicSettings& nic = own.nics[nics.from]->settings;
        const Framer framer(nic, own.settings.operation, nic.link_layer);
        const Bytes size =
            stripe_start(load.size, stripe + 1, own.stripes) - stripe_start(load.size, stripe, own.stripes);
        const Bytes beyond = stripe == 0 ? load.bytes - load.size * load.count : 0;
        Work& work = works[{nics.from, nics.to, channel}];
        work.bytes += static_cast<double>(load.count * framer.on_wire(size) + beyond);
        work.window = in_flight / own.stripes;
        work.frames += static_cast<double>(load.count * framer.frames(size));
        work.payload += static_cast<double>(load.count * size + beyond);
      }
    }
    if (works.empty()) continue;
    const Work most =
        std::ranges::max_element(works, {}, [](const auto& each) { return each.second.bytes; })->second;
    std::vector<Leg> legs;
    legs.reserve(works.size());
    // Rounded, so that collectives of other sizes find the same transfer, and what its controllers remember.
    for (const auto& [pair, work] : works)
      legs.push_back({pair, static_cast<float>(std::ceil(4096 * work.bytes / most.bytes) / 4096)});
    parts.emplace_back(&network.transfer(job, legs), most);
  }
}

void Bulk::add_gpu_links(const Loads& loads, const Experiment& experiment) {
  const std::vector<HostId>& hosts = experiment.jobs[job].hosts;
  std::map<HostId, Bytes> sent;
  double can_wait = 0;
  double all = 0;
  loads.for_each([&](const Loads::Load& load) {
    if (!experiment.servers.joins(hosts[load.from], hosts[load.to])) return;
    sent[hosts[load.from]] += load.bytes;
    can_wait += static_cast<double>(std::min(load.bytes, most_in_flight()));
    all += static_cast<double>(load.bytes);
  });
  Bytes most = 0;
  for (const auto& each : sent) most = std::max(most, each.second);
  if (most == 0) return;
  for (const auto& [host, own] : sent)
    gpu_links.push_back({host, static_cast<float>(std::max<Bytes>(own, 1)) / static_cast<float>(most)});
  inside = experiment.servers.rate.time_for(most);
  queued_inside = scaled(inside, can_wait / all);
  if (parts.empty()) {
    inside = earlier(inside, later(tail - ack, {}));
    tail -= inside;
  }
  // Alone, it must hold up nothing.
  for (const auto& [transfer, work] : parts)
    inside = earlier(inside, picoseconds(work.bytes / std::min(work.limit, transfer->line)));
}

}  // namespace sluice::flow

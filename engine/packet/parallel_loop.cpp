#include "engine/packet/parallel_loop.hpp"

#include "core/error.hpp"
#include "engine/packet/serialization.hpp"

namespace sluice {

/// What one process sends another after each lookahead.
struct ParallelLoop::Parcel {
  struct Heading {
    Time at;
    NodeId to;
    std::uint32_t size;
    std::uint16_t stored;
    PortId port;
  };

  Time next_work{};
  std::string failure{};
  std::vector<Heading> frames{};
  std::vector<std::uint8_t> bytes{};        // what they store, end to end
  std::vector<Frame::AlgorithmTag> tags{};  // one for each, if the switches use them

  template <class Archive>
  void serialize(Archive& archive) {
    archive(next_work, failure, frames, bytes, tags);
  }
};

ParallelLoop::ParallelLoop(Fabric& fabric, Peers* peers, int window_divisor, const Tap& tap)
    : fabric_(fabric),
      sharding_(fabric.sharding()),
      peers_(peers),

      window_divisor_(window_divisor),
      workers_(sharding_.cores),
      shards_(sharding_.cores),
      from_peers_(sharding_.cores) {
  workers_.run([&](std::size_t index) {
    Shard& shard = shards_[index];
    shard.loop =
        std::make_unique<WindowLoop>(fabric, sharding_.nodes_of(sharding_.process * sharding_.cores + index));
    shard.loop->add_tap(tap);
    shard.reader.emplace(fabric, shard.loop->nodes());
    shard.mail.resize(sharding_.cores + sharding_.processes);
    for (const WindowLoop::Exit& exit : shard.loop->exits()) {
      const NodeId to = fabric.experiment().topology.peer_of(exit.end).node;
      const std::size_t process = sharding_.process_of(to);
      shard.outlets.push_back(
          {exit.frames, to,
           &shard.mail[process == sharding_.process ? sharding_.shard_of[to] % sharding_.cores
                                                    : sharding_.cores + process]});
    }
  });
}

ParallelLoop::~ParallelLoop() {
  const auto empty_out = [](const std::vector<Mailbox>& mail) {
    for (const Mailbox& mailbox : mail) {
      for (const std::vector<RemoteFrame>& frames : mailbox.frames) {
        for (const RemoteFrame& remote : frames) (void)remote.frame.claim();
      }
    }
  };
  for (const Shard& shard : shards_) empty_out(shard.mail);
  empty_out(from_peers_);
}

void ParallelLoop::run_until(Time end) {
  while (next_work_ < end) {
    const Time until = earlier(next_work_ + sharding_.lookahead, end);
    std::string failure;
    try {
      workers_.run([this, until](std::size_t index) { run_shard(index, until); });
    } catch (const RunError& error) {
      if (peers_ == nullptr) throw;
      failure = error.what();
    }
    next_work_ = std::ranges::min_element(shards_, {}, &Shard::next_work)->next_work;
    if (peers_ != nullptr) trade_with_peers(failure);
    writing_ ^= 1U;
  }
}

void ParallelLoop::wake_all(Time now) {
  for (Shard& shard : shards_) shard.loop->wake_all(now);
  next_work_ = earlier(next_work_, now);
}

void ParallelLoop::run_shard(std::size_t index, Time end) {
  Shard& shard = shards_[index];
  WindowLoop& loop = *shard.loop;
  const auto deliver = [&](Mailbox& mailbox) {
    std::vector<RemoteFrame>& frames = mailbox.frames[writing_ ^ 1U];
    for (const RemoteFrame& remote : frames) loop.deliver(remote.to, remote.frame);
    frames.clear();
  };
  for (Shard& sender : shards_) deliver(sender.mail[index]);
  deliver(from_peers_[index]);

  loop.run_until(end, window_divisor_);

  Time next_work = loop.next_work();
  for (const Outlet& outlet : shard.outlets) {
    if (outlet.frames->empty()) continue;
    next_work = earlier(next_work, outlet.frames->front().at());
    for (const TimedFrame& frame : *outlet.frames)
      outlet.mailbox->frames[writing_].push_back({frame, outlet.to});
    outlet.frames->clear();
  }
  shard.next_work = next_work;
}

void ParallelLoop::trade_with_peers(const std::string& failure) {
  std::vector<std::string> messages(peers_->size());
  const bool has_tags = fabric_.experiment().leaf_settings(0).has_algorithm_that(&SwitchTraits::tags);
  for (std::size_t process = 0; process < messages.size(); ++process) {
    Parcel parcel{next_work_, failure};
    for (Shard& shard : shards_) {
      std::vector<RemoteFrame>& frames = shard.mail[sharding_.cores + process].frames[writing_];
      for (const RemoteFrame& remote : frames) {
        const Frame frame = remote.frame.claim();
        parcel.frames.push_back({remote.frame.at(), remote.to, frame.mbuf()->pkt_len, frame.mbuf()->data_len,
                                 remote.frame.port()});
        parcel.bytes.insert(parcel.bytes.end(), frame.stored().begin(), frame.stored().end());
        if (has_tags) parcel.tags.push_back(frame.algorithm_tag());
      }
      frames.clear();
    }
    messages[process] = pack(parcel);
  }
  for (std::string& message : peers_->exchange(messages)) {
    const auto parcel = unpack<Parcel>(std::move(message));
    next_work_ = earlier(next_work_, parcel.next_work);
    if (!parcel.failure.empty()) throw RunError(parcel.failure);
    take_remote_frames(parcel);
  }
}

void ParallelLoop::take_remote_frames(const Parcel& parcel) {
  try {
    const std::uint8_t* bytes = parcel.bytes.data();
    for (const Parcel::Heading& head : parcel.frames) {
      Frame frame = fabric_.pools().allocate(head.size, head.stored);
      std::copy_n(std::exchange(bytes, bytes + head.stored), head.stored, frame.data());
      if (!parcel.tags.empty())
        frame.set_algorithm_tag(parcel.tags[static_cast<std::size_t>(&head - parcel.frames.data())]);
      from_peers_[sharding_.shard_of[head.to] % sharding_.cores].frames[writing_].push_back(
          {{head.at, std::move(frame), head.port}, head.to});
    }
  } catch (const RunError& error) {
    // The others know nothing of it, so this must end the process, and with that the job.
    throw std::runtime_error(error.what());
  }
}

void ParallelLoop::take_snapshot(ProgressSnapshot& snapshot, Time now) {
  workers_.run(
      [this, now](std::size_t index) { shards_[index].snapshot = &shards_[index].reader.value().read(now); });
  snapshot = *shards_.front().snapshot;
  for (const Shard& shard : std::span(shards_).subspan(1)) snapshot.merge(*shard.snapshot);
  if (peers_ == nullptr) return;
  const std::vector<std::string> all = peers_->gather(pack(snapshot));
  snapshot = unpack<ProgressSnapshot>(all.front());
  for (const std::string& other : std::span(all).subspan(1)) snapshot.merge(unpack<ProgressSnapshot>(other));
}

bool ParallelLoop::has_frames() {
  const bool here = fabric_.pools().frames_in_use() > 0;
  return peers_ != nullptr ? peers_->any(here) : here;
}

}  // namespace sluice

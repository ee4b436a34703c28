#include "engine/packet/divided_loop.hpp"

#include "core/error.hpp"

namespace sluice {
namespace {

struct LetterHead {
  Time at;
  NodeId to;
  std::uint32_t size;
  std::uint16_t stored;
  PortId port;
};

}  // namespace

DividedLoop::DividedLoop(Fabric& fabric, Peers* peers, int window_divisor, const Tap& tap)
    : fabric_(fabric),
      division_(fabric.division()),
      peers_(peers),
      process_(fabric.options().process),
      window_divisor_(window_divisor),
      crew_(division_.cores),
      parts_(division_.cores),
      from_peers_(division_.cores) {
  crew_.run([&](std::size_t index) {
    Part& part = parts_[index];
    part.loop = std::make_unique<WindowLoop>(fabric, division_.nodes_of(process_ * division_.cores + index));
    part.loop->add_tap(tap);
    part.mail.resize(division_.cores + fabric.options().processes);
    for (const WindowLoop::Exit& exit : part.loop->exits()) {
      const NodeId to = fabric.experiment().topology.peer_of(exit.end).node;
      const std::size_t process = division_.process_of(to);
      part.outlets.push_back({exit.frames, to,
                              &part.mail[process == process_ ? division_.part_of[to] % division_.cores
                                                             : division_.cores + process]});
    }
  });
}

DividedLoop::~DividedLoop() {
  const auto empty_out = [](const std::vector<Mailbox>& mail) {
    for (const Mailbox& mailbox : mail) {
      for (const std::vector<Letter>& letters : mailbox.letters) {
        for (const Letter& letter : letters) (void)letter.frame.claim();
      }
    }
  };
  for (const Part& part : parts_) empty_out(part.mail);
  empty_out(from_peers_);
}

void DividedLoop::run_until(Time end) {
  while (next_work_ < end) {
    const Time until = earlier(next_work_ + division_.lookahead, end);
    std::string failure;
    try {
      crew_.run([this, until](std::size_t index) { run_part(index, until); });
    } catch (const RunError& error) {
      if (peers_ == nullptr) throw;
      failure = error.what();
    }
    next_work_ = std::ranges::min_element(parts_, {}, &Part::next_work)->next_work;
    if (peers_ != nullptr) trade_with_peers(failure);
    writing_ ^= 1U;
  }
}

void DividedLoop::run_part(std::size_t index, Time end) {
  Part& part = parts_[index];
  WindowLoop& loop = *part.loop;
  const auto deliver = [&](Mailbox& mailbox) {
    std::vector<Letter>& letters = mailbox.letters[writing_ ^ 1U];
    for (const Letter& letter : letters) loop.deliver(letter.to, letter.frame);
    letters.clear();
  };
  for (Part& sender : parts_) deliver(sender.mail[index]);
  deliver(from_peers_[index]);

  const Time window = later(loop.longest_window() / window_divisor_, Time{1});
  for (Time from; (from = loop.next_work()) < end;) loop.run({from, earlier(from + window, end)});

  Time next_work = loop.next_work();
  for (const Outlet& outlet : part.outlets) {
    if (outlet.frames->empty()) continue;
    next_work = earlier(next_work, outlet.frames->front().at());
    for (const TimedFrame& frame : *outlet.frames)
      outlet.mailbox->letters[writing_].push_back({frame, outlet.to});
    outlet.frames->clear();
  }
  part.next_work = next_work;
}

void DividedLoop::trade_with_peers(const std::string& failure) {
  std::vector<Packed> messages(peers_->size());
  for (std::size_t process = 0; process < messages.size(); ++process) {
    Packer message(messages[process]);
    message(next_work_, failure);
    for (Part& part : parts_) {
      std::vector<Letter>& letters = part.mail[division_.cores + process].letters[writing_];
      for (const Letter& letter : letters) {
        const Frame frame = letter.frame.claim();
        message(LetterHead{letter.frame.at(), letter.to, frame.mbuf()->pkt_len, frame.mbuf()->data_len,
                           letter.frame.port()});
        message.raw(frame.data(), frame.stored().size());
      }
      letters.clear();
    }
  }
  for (const Packed& bytes : peers_->exchange(messages)) {
    Unpacker message(bytes);
    next_work_ = earlier(next_work_, message.take<Time>());
    if (const auto problem = message.take<std::string>(); !problem.empty()) throw RunError(problem);
    take_letters(message);
  }
}

void DividedLoop::take_letters(Unpacker& message) {
  try {
    while (!message.empty()) {
      const auto head = message.take<LetterHead>();
      Frame frame = fabric_.pools().allocate(head.size, head.stored);
      message.raw(frame.data(), head.stored);
      from_peers_[division_.part_of[head.to] % division_.cores].letters[writing_].push_back(
          {{head.at, std::move(frame), head.port}, head.to});
    }
  } catch (const RunError& error) {
    // The others know nothing of it, so this must end the process, and with that the job.
    throw std::runtime_error(error.what());
  }
}

void DividedLoop::take_survey(Survey& survey, Time now) {
  crew_.run([this, now](std::size_t index) {
    parts_[index].survey.take(fabric_, parts_[index].loop->nodes(), now);
  });
  survey = parts_.front().survey;
  for (const Part& part : std::span(parts_).subspan(1)) survey.merge(part.survey);
  if (peers_ == nullptr) return;
  const std::vector<Survey> all = peers_->gather(survey);
  survey = all.front();
  for (const Survey& other : std::span(all).subspan(1)) survey.merge(other);
}

bool DividedLoop::has_frames() {
  const bool here = fabric_.pools().frames_in_use() > 0;
  return peers_ != nullptr ? peers_->any(here) : here;
}

void DividedLoop::gather_nodes(Time stopped_at) {
  // A few from each process at a time, which keeps the messages small.
  constexpr NodeId kBatch = 1024;
  const NodeId count = fabric_.experiment().topology.node_count();
  for (NodeId first = 0; peers_ != nullptr && first < count; first += kBatch) {
    std::vector<Packed> messages(peers_->size());
    Packer own(messages.front());
    for (NodeId node = first; node < std::min(first + kBatch, count) && process_ > 0; ++node) {
      if (division_.process_of(node) == process_) fabric_.hand_over(node, own, stopped_at);
    }
    for (const Packed& bytes : peers_->exchange(messages)) {
      for (Unpacker message(bytes); !message.empty();) fabric_.take_over(message, stopped_at);
    }
  }
}

}  // namespace sluice

// A chunk of a GPU's input stands for a random number, so equal numbers mean equal sums of chunks.
#include <fmt/format.h>

#include <unordered_map>

#include "core/random.hpp"
#include "traffic-gen/workload/traces/msccl_file.hpp"

namespace sluice {
namespace {

class ChunkFollower {
 public:
  ChunkFollower(const MscclFile& file, bool in_place)
      : file_(file),
        operation_(file.operation.value()),
        in_place_(in_place),
        share_(file.chunks / file.gpus),
        messages_(file.instructions.size()) {}

  void run(std::size_t index) {
    const MscclFile::Instruction& step = file_.instructions[index];
    std::vector<std::uint64_t> values =
        step.receives ? std::move(messages_[step.sender]) : std::vector<std::uint64_t>{};
    values.resize(static_cast<std::size_t>(step.count));
    for (std::int64_t offset = 0; std::uint64_t & value : values) {
      if (step.adds || !step.receives) value += value_at(step.gpu, step.source, offset);
      if (step.adds && !step.receives) value += value_at(step.gpu, step.destination, offset);
      if (step.stores) written_[key_of(step.gpu, resolved(step.gpu, step.destination, offset))] = value;
      ++offset;
    }
    if (step.sends) messages_[index] = std::move(values);
  }

  [[nodiscard]] std::optional<std::string> flaw() const {
    const bool is_scattered = operation_ == Operation::kReduceScatter;
    std::unordered_map<std::int64_t, std::uint64_t> sums;
    for (Rank gpu = 0; gpu < file_.gpus; ++gpu) {
      for (std::int64_t chunk = 0; chunk < (is_scattered ? share_ : file_.chunks); ++chunk) {
        if (value_at(gpu, {'o', 0}, chunk) != expected(gpu, chunk, sums))
          return fmt::format("chunk {} of gpu {}'s output is not what {} leaves there", chunk, gpu,
                             name_of(operation_));
      }
    }
    return std::nullopt;
  }

 private:
  using Chunks = MscclFile::Chunks;

  static std::uint64_t key_of(Rank gpu, Chunks at) {
    return std::uint64_t{gpu} << 40U | std::uint64_t{static_cast<std::uint8_t>(at.buffer)} << 32U |
           static_cast<std::uint64_t>(at.first);
  }
  static std::uint64_t input(std::int64_t gpu, std::int64_t chunk) {
    return mix_bits(key_of(static_cast<Rank>(gpu), {'i', chunk}));
  }

  /// In place, the smaller of the input and the output is the GPU's share of the larger.
  [[nodiscard]] Chunks resolved(Rank gpu, Chunks at, std::int64_t offset) const {
    at.first += offset;
    if (!in_place_ || at.buffer == 's') return at;
    if (operation_ == Operation::kAllGather) return {'o', at.first + (at.buffer == 'i' ? gpu * share_ : 0)};
    return {'i', at.first + (operation_ == Operation::kReduceScatter && at.buffer == 'o' ? gpu * share_ : 0)};
  }

  [[nodiscard]] std::uint64_t value_at(Rank gpu, Chunks from, std::int64_t offset) const {
    const Chunks at = resolved(gpu, from, offset);
    if (const auto found = written_.find(key_of(gpu, at)); found != written_.end()) return found->second;
    if (in_place_ && at.buffer == 'o' && at.first / share_ == gpu) return input(gpu, at.first % share_);
    return mix_bits(key_of(gpu, at));
  }

  std::uint64_t expected(Rank gpu, std::int64_t chunk,
                         std::unordered_map<std::int64_t, std::uint64_t>& sums) const {
    if (operation_ == Operation::kAllGather) return input(chunk / share_, chunk % share_);
    if (operation_ == Operation::kAllToAll) return input(chunk / share_, gpu * share_ + chunk % share_);
    if (operation_ == Operation::kReduceScatter) chunk += gpu * share_;
    const auto [sum, is_new] = sums.try_emplace(chunk);
    for (Rank each = 0; is_new && each < file_.gpus; ++each) sum->second += input(each, chunk);
    return sum->second;
  }

  const MscclFile& file_;
  Operation operation_;
  bool in_place_;
  std::int64_t share_;  // of the chunks, for each GPU
  std::unordered_map<std::uint64_t, std::uint64_t> written_;
  std::vector<std::vector<std::uint64_t>> messages_;  // by the instruction that sends them
};

}  // namespace

std::optional<std::string> flaw_in(const MscclFile& file, std::span<const std::size_t> order) {
  if (file.operation != Operation::kAllReduce && file.chunks % file.gpus != 0)
    return fmt::format("its {} chunks do not divide among {} gpus", file.chunks, file.gpus);
  std::optional<std::string> flaw;
  for (const bool in_place : file.in_place) {
    ChunkFollower follower(file, in_place);
    for (const std::size_t index : order) follower.run(index);
    if (flaw = follower.flaw(); !flaw) break;
  }
  return flaw;
}

}  // namespace sluice

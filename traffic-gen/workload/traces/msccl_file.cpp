#include "traffic-gen/workload/traces/msccl_file.hpp"

#include <fmt/format.h>

#include <pugixml.hpp>

#include "core/fifo.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

constexpr std::int64_t kMostChunks = 1 << 24;

class MscclParser {
 public:
  MscclParser(const std::string& path, ImportReport& report)
      : path_(path), report_(report), text_(read_plain_text(path, 256 * kMiB)) {
    for (std::size_t at = 0; (at = text_.find('\n', at)) != std::string::npos; ++at)
      line_ends_.push_back(static_cast<std::ptrdiff_t>(at));
  }

  MscclFile read() && {
    pugi::xml_document document;
    if (const pugi::xml_parse_result parsed =
            document.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
        !parsed)
      throw InputError(fmt::format("{}:{}: this is not whole XML: {}", path_, line_at(parsed.offset),
                                   parsed.description()));
    const pugi::xml_node algo = document.child("algo");
    if (!algo)
      throw InputError(fmt::format("{}: its element is {}, where an MSCCL algorithm has \"algo\"", path_,
                                   excerpt(document.document_element().name())));
    read_heading(algo);
    std::set<Rank> seen;
    for_each_child(algo, "gpu", {"id", "i_chunks", "o_chunks", "s_chunks"}, [&](pugi::xml_node gpu) {
      const auto id = static_cast<Rank>(integer(gpu, "id", 0, file_.gpus - 1));
      if (!seen.insert(id).second) fail(gpu, "an earlier gpu has the same id");
      read_gpu(gpu, id);
    });
    if (seen.size() < file_.gpus)
      fail(algo, fmt::format("ngpus is {}, and it lists {}", file_.gpus, seen.size()));
    pair_messages();
    report_.imported("thread blocks", static_cast<std::int64_t>(file_.blocks));
    report_.imported("steps", std::ssize(file_.instructions));
    return std::move(file_);
  }

 private:
  using Instruction = MscclFile::Instruction;
  using Names = std::initializer_list<std::string_view>;

  [[nodiscard]] std::size_t line_at(std::ptrdiff_t offset) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin()) + 1;
  }
  [[nodiscard]] ImportReport::Place place_of(pugi::xml_node node) const {
    return [this, node] { return fmt::format("{}:{}", path_, line_at(node.offset_debug())); };
  }
  [[noreturn]] void fail(pugi::xml_node node, const std::string& problem) const {
    throw InputError(place_of(node)() + ": " + problem);
  }
  [[noreturn]] void fail(const Instruction& step, const std::string& problem) const {
    throw InputError(fmt::format("{}:{}: {}", path_, step.line, problem));
  }

  std::int64_t integer(pugi::xml_node node, const char* name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> otherwise = {}) const {
    const pugi::xml_attribute attribute = node.attribute(name);
    if (!attribute && otherwise) return *otherwise;
    const std::optional<std::int64_t> value = integer_in(trim(attribute.value()));
    if (!value || *value < least || *value > most)
      fail(node, fmt::format("expected {} from {} to {}, but found {}", name, least, most,
                             excerpt(attribute.value())));
    return *value;
  }

  void note_other_attributes(pugi::xml_node node, Names known) {
    for (const pugi::xml_attribute attribute : node.attributes()) {
      if (!is_among(attribute.name(), known)) report_.unused("attributes", attribute.name(), place_of(node));
    }
  }

  void for_each_child(pugi::xml_node parent, std::string_view name, Names attributes,
                      const std::function<void(pugi::xml_node)>& visit) {
    for (const pugi::xml_node child : parent.children()) {
      if (child.name() != name) {
        report_.unused("elements", child.name(), place_of(child));
        continue;
      }
      note_other_attributes(child, attributes);
      visit(child);
    }
  }

  void read_heading(pugi::xml_node algo) {
    note_other_attributes(algo, {"name", "proto", "nchannels", "nchunksperloop", "ngpus", "coll", "inplace",
                                 "outofplace", "minBytes", "maxBytes"});
    file_.gpus = static_cast<Rank>(integer(algo, "ngpus", 2, kMostHosts));
    file_.chunks = integer(algo, "nchunksperloop", 1, kMostChunks);
    file_.least = integer(algo, "minBytes", 0, kTiB, 0);
    file_.most = integer(algo, "maxBytes", 0, std::numeric_limits<Bytes>::max(), 0);
    if (integer(algo, "inplace", 0, 1, 1) == 1) file_.in_place.push_back(true);
    if (integer(algo, "inplace", 0, 1, 0) == 0) file_.in_place.push_back(false);
    const std::vector<std::string> names = operation_names();
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (same_name(names[index], algo.attribute("coll").value()))
        file_.operation = static_cast<Operation>(index);
    }
    // NCCL's buffer for each protocol, cut as MSCCL's interpreter cuts it.
    const std::string protocol = lower_case(algo.attribute("proto").as_string("simple"));
    if (!is_among(protocol, {"simple", "ll", "ll128"}))
      fail(algo, "expected a proto of Simple, LL or LL128, but found " + excerpt(protocol));
    file_.piece = protocol == "ll" ? 32 * kKiB : 2 * kMiB;
    if (protocol == "ll128") file_.piece = 576'000;
    if (protocol != "simple") report_.not_carried_over("the flags that its protocol sends beside the data");
    if (integer(algo, "nchannels", 0, kMostChunks, 1) > 1)
      report_.not_carried_over("a queue pair for each channel: two GPUs have nic.qps between them");
  }

  void read_gpu(pugi::xml_node gpu, Rank id) {
    std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> index_of;  // by block and step
    std::vector<std::pair<std::size_t, std::pair<std::int64_t, std::int64_t>>> waits;
    for_each_child(gpu, "tb", {"id", "send", "recv", "chan"}, [&](pugi::xml_node block) {
      const std::int64_t block_id = integer(block, "id", 0, kMostChunks);
      std::int64_t last = -1;
      for_each_child(
          block, "step",
          {"s", "type", "srcbuf", "srcoff", "dstbuf", "dstoff", "cnt", "depid", "deps", "hasdep"},
          [&](pugi::xml_node step) {
            last = integer(step, "s", last + 1, kMostChunks);
            if (!index_of.try_emplace({block_id, last}, file_.instructions.size()).second)
              fail(block, "an earlier tb has the same id");
            if (const std::int64_t other = integer(step, "depid", -1, kMostChunks, -1); other >= 0)
              waits.push_back({file_.instructions.size(), {other, integer(step, "deps", 0, kMostChunks)}});
            file_.instructions.push_back(read_step(step, block, id));
          });
      ++file_.blocks;
    });
    for (const auto& [index, other] : waits) {
      Instruction& step = file_.instructions[index];
      if (!index_of.contains(other))
        fail(step, fmt::format("it waits for step {} of tb {}, which its gpu does not have", other.second,
                               other.first));
      step.waits_for = index_of.at(other);
    }
  }

  [[nodiscard]] MscclFile::Chunks chunks_at(pugi::xml_node step, const char* buffer,
                                            const char* offset) const {
    const std::string_view name = step.attribute(buffer).value();
    if (!is_among(name, {"i", "o", "s"}))
      fail(step, fmt::format("expected a {} of i, o or s, but found {}", buffer, excerpt(name)));
    return {name.front(), integer(step, offset, 0, kMostChunks)};
  }

  Instruction read_step(pugi::xml_node step, pugi::xml_node block, Rank gpu) {
    using Type = std::pair<std::string_view, MscclFile::Action>;
    constexpr std::array<Type, 9> kTypes{
        {{"s", {.sends = true}},
         {"r", {.receives = true, .stores = true}},
         {"rcs", {.receives = true, .stores = true, .sends = true}},
         {"rrs", {.receives = true, .adds = true, .sends = true}},
         {"rrc", {.receives = true, .adds = true, .stores = true}},
         {"rrcs", {.receives = true, .adds = true, .stores = true, .sends = true}},
         {"cpy", {.stores = true}},
         {"re", {.adds = true, .stores = true}},
         {"nop", {}}}};
    const std::string_view name = step.attribute("type").value();
    const auto* const type = std::ranges::find(kTypes, name, &Type::first);
    if (type == kTypes.end())
      fail(step, "expected a type of s, r, rcs, rrs, rrc, rrcs, cpy, re or nop, but found " + excerpt(name));
    Instruction own{type->second, gpu};
    own.block = file_.blocks;
    own.line = line_at(step.offset_debug());
    if (name == "nop") return own;
    own.count = integer(step, "cnt", 0, file_.chunks);
    own.channel = integer(block, "chan", 0, kMostChunks, 0);
    if ((chunks_moved_ += own.count) > 4 * kMostChunks)
      fail(step, fmt::format("the steps can move at most {} chunks in all", 4 * kMostChunks));
    if (own.sends) own.to = static_cast<Rank>(integer(block, "send", 0, file_.gpus - 1));
    if (own.receives) own.from = static_cast<Rank>(integer(block, "recv", 0, file_.gpus - 1));
    if ((own.sends && own.to == gpu) || (own.receives && own.from == gpu))
      fail(block, "its peer is its own gpu");
    if (own.adds || !own.receives) own.source = chunks_at(step, "srcbuf", "srcoff");
    if (own.stores) own.destination = chunks_at(step, "dstbuf", "dstoff");
    return own;
  }

  /// In order, for each two GPUs and channel.
  void pair_messages() {
    std::vector<Instruction>& all = file_.instructions;
    std::map<std::tuple<Rank, Rank, std::int64_t>, Fifo<std::size_t>> sends;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (all[index].sends) sends[{all[index].gpu, all[index].to, all[index].channel}].push(index);
    }
    for (Instruction& step : all) {
      if (!step.receives) continue;
      Fifo<std::size_t>& waiting = sends[{step.from, step.gpu, step.channel}];
      if (waiting.empty())
        fail(step, fmt::format("gpu {} has no further send for this on channel {}", step.from, step.channel));
      step.sender = waiting.front();
      waiting.pop();
      if (all[step.sender].count != step.count)
        fail(step, fmt::format("it receives {} chunks, and line {} sends it {}", step.count,
                               all[step.sender].line, all[step.sender].count));
    }
    for (auto& entry : sends) {
      if (!entry.second.empty()) fail(all[entry.second.front()], "no step receives what this one sends");
    }
  }

  const std::string& path_;
  ImportReport& report_;
  std::string text_;
  std::vector<std::ptrdiff_t> line_ends_;
  MscclFile file_;
  std::int64_t chunks_moved_ = 0;
};

}  // namespace

MscclFile MscclFile::read(const std::string& path, ImportReport& report) {
  return MscclParser(path, report).read();
}

}  // namespace sluice

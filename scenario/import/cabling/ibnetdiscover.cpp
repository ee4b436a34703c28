// ibnetdiscover's output (rdma-core, sec_topology-file.rst): a heading for each node, and a line for each
// cabled port.
//
//   Switch 36 "S-GUID"  # "DESCRIPTION" ...
//   [1] "H-GUID"[1](PORTGUID)  # "DESCRIPTION" lid 4 4xHDR
//
// With --ports, each line is a whole cable.
#include <fmt/format.h>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/cabling/cabling.hpp"

namespace sluice {
namespace {

/// What is left for data, after the line's code.
std::optional<Rate> infiniband_rate(std::string_view word) {
  using Lane = std::pair<std::string_view, std::int64_t>;
  constexpr std::array<Lane, 9> kMegabits{{{"SDR", 2000},
                                           {"DDR", 4000},
                                           {"QDR", 8000},
                                           {"FDR10", 10'000},
                                           {"FDR", 13'636},
                                           {"EDR", 25'000},
                                           {"HDR", 50'000},
                                           {"NDR", 100'000},
                                           {"XDR", 200'000}}};
  const std::size_t times = word.find_first_of("xX");
  const std::int64_t width = integer_in(word.substr(0, times)).value_or(0);
  if (times == std::string_view::npos || width < 1 || width > 12) return std::nullopt;
  const auto* const lane = std::ranges::find(kMegabits, word.substr(times + 1), &Lane::first);
  return lane == kMegabits.end() ? std::nullopt : std::optional(Rate::mbps(width * lane->second));
}

std::string_view between_marks(std::string_view text, char open, char close) {
  const std::size_t first = text.find(open);
  const std::size_t last = first == std::string_view::npos ? first : text.find(close, first + 1);
  return last == std::string_view::npos ? "" : text.substr(first + 1, last - first - 1);
}

/// "MF0;leaf1:MQM9700/U1" is leaf1, and "MF0;core:MCS8500/L01/U1" is core/L01.
std::string switch_name_in(std::string_view description) {
  if (!description.starts_with("MF0;")) return std::string(description);
  const std::string_view module = between_marks(description, '/', '/');
  return std::string(description.substr(4, description.find(':') - 4)) +
         (module.empty() ? "" : fmt::format("/{}", module));
}

class IbnetdiscoverReader {
 public:
  IbnetdiscoverReader(const std::string& path, Cabling& cabling) : path_(path), cabling_(cabling) {}

  void read_line(std::string_view line, std::size_t number) {
    line_ = number;
    const std::string_view front = line.substr(0, line.find('"'));
    split_words(front, " \t:>", words_);
    if (words_.empty() || words_.front().starts_with('#')) return;
    if (front.size() == line.size()) return contains(line, "' - '") ? read_cable(line) : read_other(line);
    const std::string_view id = between_marks(line, '"', '"');
    const std::string_view rest = line.substr(std::min(front.size() + id.size() + 2, line.size()));
    if (rest.starts_with('[') && contains(front, "]")) return read_port(front, id, rest);
    const std::string type = words_.size() < 2 ? "" : lower_case(words_[words_.size() - 2]);
    if (id.empty() || !is_among(type, {"switch", "ca", "hca", "rt"})) return read_other(line);
    current_ = node(id, between_marks(rest, '"', '"'));
    nodes_[*current_].role = role_of(type.substr(0, 1));
  }

  void finish() {
    std::map<std::string, int> uses;
    for (const auto& entry : nodes_) ++uses[entry.second.description];
    for (const auto& [index, own] : nodes_) name(cabling_.devices[index], own, uses[own.description] > 1);
    const auto once = std::ranges::count(cabling_.cables, 1, &Cabling::Cable::sightings);
    if (once > 0)
      cabling_.report.assume(
          fmt::format("the {} cables that only one end lists are there; is the file whole?", once));
    cabling_.is_infiniband = true;
  }

 private:
  struct IbNode {
    std::string description;
    Cabling::Role role = Cabling::Role::kUnknown;
  };

  [[nodiscard]] ImportReport::Place here() const {
    return [this] { return fmt::format("{}:{}", path_, line_); };
  }

  /// By the first letter of its type or id. A router leads out of the subnet.
  static Cabling::Role role_of(const std::string& letter) {
    if (letter == "r") return Cabling::Role::kOutside;
    return letter == "s" ? Cabling::Role::kSwitch : Cabling::Role::kHost;
  }

  std::size_t node(std::string_view id, std::string_view description) {
    const std::size_t index = cabling_.device(std::string(id));
    IbNode& own = nodes_[index];
    if (!description.empty()) own.description = trim(description);
    if (own.role == Cabling::Role::kUnknown && id.size() > 2 && id[1] == '-')
      own.role = role_of(lower_case(id.substr(0, 1)));
    return index;
  }

  void read_other(std::string_view line) {
    if (contains(line, "guid=") || contains(line, "vendid=") || contains(line, "devid=") ||
        contains(line, "Chassis"))
      return;
    cabling_.report.skipped(is_among(words_.front(), {"SW", "CA"})
                                ? "ports without a cable"
                                : "lines that are neither a node nor a port",
                            here());
  }

  void read_port(std::string_view front, std::string_view peer, std::string_view rest) {
    if (!current_) throw InputError("this port belongs to no Switch or Ca; is the file's start missing?");
    // Its number is the last in brackets, but for one such as [ext 3].
    std::string_view port;
    for (std::size_t at = 0; (at = front.find('[', at)) != std::string_view::npos; ++at) {
      if (const std::string_view inside = between_marks(front.substr(at, 8), '[', ']'); integer_in(inside))
        port = inside;
    }
    std::optional<Rate> rate;
    split_words(rest.substr(rest.rfind('"') + 1), " \t", words_);
    for (const std::string_view word : words_) rate = rate ? rate : infiniband_rate(word);
    cabling_.connect({*current_, std::string(port)},
                     {node(peer, between_marks(rest, '"', '"')), std::string(between_marks(rest, '[', ']'))},
                     rate, here());
  }

  /// CA 134 1 0xGUID 4x EDR - SW 1719 10 0xGUID ( 'o0001 HCA-1' - 'leaf1' )
  void read_cable(std::string_view line) {
    const auto dash = std::ranges::find(words_, "-");
    if (dash - words_.begin() < 6 || words_.end() - dash < 5)
      return cabling_.report.skipped("torn lines", here());
    const auto end_at = [&](auto type, std::string_view description) {
      return Cabling::End{
          node(fmt::format("{}-{}", type->front() == 'C' ? 'H' : type->front(), type[3]), description),
          std::string(type[2])};
    };
    cabling_.connect(end_at(dash - 6, between_marks(line, '\'', '\'')),
                     end_at(dash + 1, between_marks(line.substr(line.find("' - '") + 1), '\'', '\'')),
                     infiniband_rate(fmt::format("{}{}", dash[-2], dash[-1])), here());
  }

  /// rdma-ndd describes an adapter as "SERVER mlx5_0". Until it has run, all have their model's name.
  void name(Cabling::Device& device, const IbNode& own, bool has_twin) {
    device.role = contains(own.description, "Aggregation Node") ? Cabling::Role::kOutside : own.role;
    split_words(own.description, " ", words_);
    if (device.role == Cabling::Role::kSwitch && !words_.empty() && !has_twin)
      device.name = switch_name_in(own.description);
    if (device.role != Cabling::Role::kHost) return;
    if (has_twin || words_.empty() || words_.size() > 2)
      return cabling_.report.assume(
          "an adapter whose description does not name its server is a server of its own, and has no rail; "
          "rdma-ndd "
          "sets those descriptions");
    device.name = words_.front();
    if (words_.size() == 2) device.adapter = words_.back();
  }

  const std::string& path_;
  Cabling& cabling_;
  std::size_t line_ = 0;
  std::vector<std::string_view> words_;
  std::map<std::size_t, IbNode> nodes_;  // by device
  std::optional<std::size_t> current_;
};

}  // namespace

void read_ibnetdiscover(const CablingFile& file, Cabling& cabling) {
  IbnetdiscoverReader reader(file.path, cabling);
  for_each_line(file.text, file.path,
                [&](std::string_view line, std::size_t number) { reader.read_line(line, number); });
  reader.finish();
}

}  // namespace sluice

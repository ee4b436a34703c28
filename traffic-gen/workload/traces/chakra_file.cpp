#include "traffic-gen/workload/traces/chakra_file.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <protozero/pbf_reader.hpp>

#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

/// Writers differ in which of AttributeProto's fields they use.
std::optional<std::int64_t> integer_field(pbf_reader& field) {
  switch (field.tag_and_type()) {
    case tag_and_type(7, pbf_wire_type::varint):   // int32
    case tag_and_type(9, pbf_wire_type::varint):   // int64
    case tag_and_type(11, pbf_wire_type::varint):  // uint32
    case tag_and_type(13, pbf_wire_type::varint):  // uint64
    case tag_and_type(27, pbf_wire_type::varint):  // bool
      return field.get_int64();
    case tag_and_type(15, pbf_wire_type::varint):  // sint32
    case tag_and_type(17, pbf_wire_type::varint):
      return field.get_sint64();
    case tag_and_type(19, pbf_wire_type::fixed32):
      return field.get_fixed32();
    case tag_and_type(23, pbf_wire_type::fixed32):
      return field.get_sfixed32();
    case tag_and_type(21, pbf_wire_type::fixed64):
    case tag_and_type(25, pbf_wire_type::fixed64):
      return field.get_sfixed64();
    default:
      field.skip();
      return std::nullopt;
  }
}

void read_numbers(pbf_reader& field, std::vector<std::uint64_t>& numbers) {
  if (field.wire_type() == pbf_wire_type::varint) return numbers.push_back(field.get_uint64());
  if (field.wire_type() != pbf_wire_type::length_delimited) return field.skip();
  for (const std::uint64_t number : field.get_packed_uint64()) numbers.push_back(number);
}

struct Attribute {
  std::string_view name;
  std::optional<std::int64_t> number;
  std::string text;  ///< a list of flags has a digit for each

  explicit Attribute(pbf_reader field) {
    while (field.next()) {
      if (field.tag_and_type() == tag_and_type(1, pbf_wire_type::length_delimited)) {
        const protozero::data_view view = field.get_view();
        name = {view.data(), view.size()};
      } else if (field.tag_and_type() == tag_and_type(29, pbf_wire_type::length_delimited)) {
        text = field.get_string();
      } else if (field.tag_and_type() == tag_and_type(28, pbf_wire_type::length_delimited)) {
        read_flags(field.get_message());
      } else if (const std::optional<std::int64_t> found = integer_field(field)) {
        number = found;
      }
    }
  }

  void read_flags(pbf_reader list) {
    std::vector<std::uint64_t> flags;
    while (list.next()) read_numbers(list, flags);
    for (const std::uint64_t flag : flags) text += flag != 0 ? '1' : '0';
  }

  /// Returns false if the node has no use for it.
  bool give_to(ChakraNode& node) const {
    if (name == "pg_name" || (name == "comm_group" && node.group.empty())) {
      node.group = number ? std::to_string(*number) : text;
      return true;
    }
    if (name == "involved_dim") return !(node.involved_dim = text).empty();
    using Named = std::pair<std::string_view, std::optional<std::int64_t> ChakraNode::*>;
    constexpr std::array<Named, 7> kWanted{{{"comm_type", &ChakraNode::comm_type},
                                            {"comm_size", &ChakraNode::comm_size},
                                            {"comm_src", &ChakraNode::comm_src},
                                            {"comm_dst", &ChakraNode::comm_dst},
                                            {"comm_tag", &ChakraNode::comm_tag},
                                            {"is_cpu_op", &ChakraNode::is_cpu_op},
                                            {"num_ops", &ChakraNode::num_ops}}};
    const auto* const wanted = std::ranges::find(kWanted, name, &Named::first);
    return wanted != kWanted.end() && (node.*wanted->second = number ? number : integer_in(text)).has_value();
  }
};

/// A node has an id or a type, and the metadata has no number at all.
bool is_node(pbf_reader message) {
  for (; message.next(); message.skip()) {
    if (message.wire_type() == pbf_wire_type::varint) return true;
  }
  return false;
}

class NodeReader {
 public:
  NodeReader(ChakraFile& file, ImportReport& report) : file_(file), report_(report) {}

  void read(pbf_reader message) {
    node_ = {};
    inputs_ = {};
    while (message.next()) {
      if (message.tag() == kControlDeps || message.tag() == kDataDeps) {
        read_numbers(message, message.tag() == kControlDeps ? node_.control_parents : node_.data_parents);
      } else if (message.wire_type() == pbf_wire_type::varint) {
        take_number(message.tag(), pbf_reader(message).get_uint64());
        message.skip();
      } else if (message.wire_type() == pbf_wire_type::length_delimited) {
        const std::uint32_t field = message.tag();
        take_bytes(field, message.get_view());
      } else {
        unused("fields", std::to_string(message.tag()));
        message.skip();
      }
    }
    if (node_.lists_groups && inputs_.next(1, pbf_wire_type::length_delimited))
      file_.process_groups = inputs_.get_string();
    file_.nodes.push_back(std::move(node_));
  }

 private:
  enum Field : std::uint32_t {
    kId = 1,
    kName,
    kType,
    kControlDeps,
    kDataDeps,
    kStart,
    kDuration,
    kInputs,
    kOutputs,
    kAttribute
  };

  void unused(std::string_view kind, std::string_view name) {
    report_.unused(kind, name, [this] { return fmt::format("{}: node {}", file_.path, node_.id); });
  }

  void take_number(std::uint32_t field, std::uint64_t value) {
    if (field == kId) node_.id = value;
    if (field == kType) node_.type = value;
    if (field == kDuration) node_.microseconds = value;
    if (field == kStart && value != 0) unused("fields", "start_time_micros");
    if (field >= kInputs)
      throw InputError(file_.path +
                       ": its nodes have the fields of Chakra's first schema, which had no attributes; "
                       "generate it again with a release that has et_def.proto 0.0.4 or later");
  }

  void take_bytes(std::uint32_t field, protozero::data_view bytes) {
    if (field == kName) node_.lists_groups = contains({bytes.data(), bytes.size()}, "process_group:init");
    if (field == kInputs) inputs_ = pbf_reader(bytes);
    if (field > kAttribute) unused("fields", std::to_string(field));
    if (field != kAttribute) return;
    if (const Attribute attribute{pbf_reader(bytes)}; !attribute.give_to(node_))
      unused("attributes", attribute.name);
  }

  ChakraFile& file_;
  ImportReport& report_;
  ChakraNode node_;
  pbf_reader inputs_;
};

struct ChakraName {
  std::string prefix;  ///< all before the rank
  std::optional<std::uint32_t> rank;
  std::string suffix{};  ///< between the rank and the ending
};

/// Nothing unless it ends as such files do.
std::optional<ChakraName> parse_chakra_name(std::string name) {
  if (lower_case(name).ends_with(".xz")) name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  if (dot == std::string::npos || !is_among(lower_case(name.substr(dot)), {".et", ".eg", ".chakra"}))
    return std::nullopt;
  name.resize(dot);
  constexpr const char* kDigits = "0123456789";
  // The number at the end of NAME.RANK, or else after the word, or else at the end.
  std::size_t first = name.find_last_not_of(kDigits) + 1;
  const std::size_t word = lower_case(name).rfind("rank");
  if (word != std::string::npos && name.find('/', word) == std::string::npos && name[first - 1] != '.' &&
      name.find_first_of(kDigits, word) <= word + 5)
    first = name.find_first_of(kDigits, word);
  const std::size_t end = std::min(name.find_first_not_of(kDigits, first), name.size());
  const std::optional<std::int64_t> rank = integer_in(name.substr(first, end - first));
  if (!rank || *rank >= kMostHosts) return ChakraName{name, std::nullopt};
  return ChakraName{name.substr(0, first), static_cast<std::uint32_t>(*rank), name.substr(end)};
}

std::map<std::uint32_t, std::string> files_with_prefix(const std::filesystem::path& prefix,
                                                       const std::string& suffix = "") {
  std::map<std::uint32_t, std::string> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path(), ignored)) {
    const std::optional<ChakraName> name = parse_chakra_name(entry.path().filename());
    if (!name || !name->rank || name->prefix != prefix.filename() || name->suffix != suffix) continue;
    // A plain file goes before its compressed twin, whatever the folder's order.
    std::string& chosen = files[*name->rank];
    if (chosen.empty() || entry.path().string() < chosen) chosen = entry.path();
  }
  return files;
}

/// The 50 of resnet50.et is no rank.
bool marks_rank(const std::string& prefix) {
  const std::string lower = lower_case(prefix);
  return lower.ends_with('.') || lower.ends_with("rank") || lower.ends_with("rank_") ||
         lower.ends_with("rank-");
}

}  // namespace

ChakraFile ChakraFile::read(const std::string& path, ImportReport& report) {
  const std::string bytes = read_unpacked(path, kLargestTrace);
  if (bytes.starts_with("{\"") || bytes.starts_with("{\n ") || bytes.starts_with("{\r\n"))
    throw InputError(path + ": this is JSON; convert it to protobuf with chakra_converter");

  ChakraFile file{path};
  NodeReader reader(file, report);
  const char* const end = bytes.data() + bytes.size();
  for (const char* at = bytes.data(); at != end;) {
    const std::ptrdiff_t offset = at - bytes.data();
    try {
      const std::uint64_t length = protozero::decode_varint(&at, end);
      if (length > static_cast<std::uint64_t>(end - at)) throw protozero::end_of_buffer_exception();
      if (offset > 0 || is_node({at, length})) reader.read({at, length});
      at += length;
    } catch (const protozero::exception&) {
      throw InputError(
          fmt::format("{}: byte {}: the trace is truncated or damaged in the message that starts here, after "
                      "{} whole nodes",
                      path, offset, file.nodes.size()));
    }
  }
  if (file.nodes.empty()) throw InputError(path + ": it has no nodes; is the trace truncated?");
  return file;
}

bool names_chakra_files(const std::string& path) {
  std::error_code ignored;
  return parse_chakra_name(path) ||
         (!std::filesystem::exists(path, ignored) && !files_with_prefix(path + ".").empty());
}

/// The metadata's length, its field 1, and a version such as "0.0.4".
bool starts_like_chakra(const std::string& path) {
  std::array<char, 5> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return start[1] == '\n' && start[2] > 0 && start[2] < ' ' && start[3] >= '0' && start[3] <= '9' &&
         start[4] == '.';
}

std::map<std::uint32_t, std::string> chakra_files(const std::vector<std::string>& paths) {
  std::map<std::uint32_t, std::string> files;
  if (paths.size() == 1) {
    const std::optional<ChakraName> name = parse_chakra_name(paths.front());
    std::error_code ignored;
    if (!name || (name->rank && std::filesystem::exists(paths.front(), ignored)))
      files = name ? files_with_prefix(name->prefix, name->suffix) : files_with_prefix(paths.front() + ".");
    if (!files.empty() && (!name || marks_rank(name->prefix) || files.contains(0))) return files;
    return {{0, paths.front()}};
  }
  for (const std::string& path : paths) {
    const std::optional<ChakraName> name = parse_chakra_name(path);
    const std::uint32_t rank = name && name->rank ? *name->rank : static_cast<std::uint32_t>(files.size());
    if (!files.emplace(rank, path).second)
      throw InputError(fmt::format("{} and {} are both for rank {}", files[rank], path, rank));
  }
  return files;
}

}  // namespace sluice

#include "traffic-gen/workload/traces/chakra_file.hpp"

#include <fmt/format.h>
#include <lzma.h>

#include <filesystem>
#include <protozero/pbf_reader.hpp>

#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

void for_each_xz_block(const std::string& packed, const std::string& path,
                       const std::function<void(std::string_view)>& visit) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> closer(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, 256 * kMiB, LZMA_CONCATENATED);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string block(64 * kKiB, '\0');
  while (status == LZMA_OK) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(block.data());
    stream.avail_out = block.size();
    status = lzma_code(&stream, LZMA_FINISH);
    visit({block.data(), block.size() - stream.avail_out});
  }
  if (status != LZMA_STREAM_END)
    throw InputError(fmt::format("{}: byte {}: the xz data is truncated or damaged", path, stream.total_in));
}

/// It measures first, so that a small file cannot take gigabytes on its way to being refused.
std::string unpack_xz(const std::string& packed, const std::string& path) {
  std::size_t size = 0;
  for_each_xz_block(packed, path, [&](std::string_view block) {
    if ((size += block.size()) > kLargestTrace)
      throw InputError(fmt::format("{}: unpacked, it can be at most {} MiB", path, kLargestTrace / kMiB));
  });
  std::string bytes;
  bytes.reserve(size);
  for_each_xz_block(packed, path, [&](std::string_view block) { bytes += block; });
  return bytes;
}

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

void read_attribute(pbf_reader attribute, ChakraNode& node) {
  std::string name;
  std::string text;
  std::optional<std::int64_t> value;
  while (attribute.next()) {
    if (attribute.tag_and_type() == tag_and_type(1, pbf_wire_type::length_delimited)) {
      name = attribute.get_string();
    } else if (attribute.tag_and_type() == tag_and_type(29, pbf_wire_type::length_delimited)) {
      text = attribute.get_string();
    } else if (const std::optional<std::int64_t> found = integer_field(attribute)) {
      value = found;
    }
  }
  if (name == "pg_name") node.pg_name = value ? std::to_string(*value) : text;
  using Named = std::pair<std::string_view, std::optional<std::int64_t> ChakraNode::*>;
  constexpr std::array<Named, 6> kWanted{{{"comm_type", &ChakraNode::comm_type},
                                          {"comm_size", &ChakraNode::comm_size},
                                          {"comm_src", &ChakraNode::comm_src},
                                          {"comm_dst", &ChakraNode::comm_dst},
                                          {"comm_tag", &ChakraNode::comm_tag},
                                          {"is_cpu_op", &ChakraNode::is_cpu_op}}};
  for (const auto& [wanted, member] : kWanted) {
    if (name == wanted) node.*member = value;
  }
}

void read_parents(pbf_reader& field, std::vector<std::uint64_t>& parents) {
  if (field.wire_type() == pbf_wire_type::varint) return parents.push_back(field.get_uint64());
  if (field.wire_type() != pbf_wire_type::length_delimited) return field.skip();
  for (const std::uint64_t parent : field.get_packed_uint64()) parents.push_back(parent);
}

ChakraNode read_node(pbf_reader message) {
  ChakraNode node;
  while (message.next()) {
    const std::uint32_t field = message.tag();
    if (field == 4 || field == 5) {
      read_parents(message, field == 4 ? node.control_parents : node.data_parents);
    } else if (message.tag_and_type() == tag_and_type(10, pbf_wire_type::length_delimited)) {
      read_attribute(message.get_message(), node);
    } else if (message.wire_type() == pbf_wire_type::varint) {
      const std::uint64_t value = message.get_uint64();
      if (field == 1) node.id = value;
      if (field == 3) node.type = value;
      if (field == 7) node.microseconds = value;
    } else {
      message.skip();
    }
  }
  return node;
}

struct ChakraName {
  std::string prefix;
  std::optional<std::uint32_t> rank;
};

/// Nothing unless it ends in .et or .et.xz.
std::optional<ChakraName> parse_chakra_name(std::string name) {
  if (lower_case(name).ends_with(".xz")) name.resize(name.size() - 3);
  if (!lower_case(name).ends_with(".et")) return std::nullopt;
  name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  const std::optional<std::int64_t> rank =
      dot == std::string::npos ? std::nullopt : integer_in(name.substr(dot + 1));
  if (!rank || *rank < 0 || *rank >= kMostHosts) return ChakraName{name, std::nullopt};
  return ChakraName{name.substr(0, dot), static_cast<std::uint32_t>(*rank)};
}

std::map<std::uint32_t, std::string> files_with_prefix(const std::filesystem::path& prefix) {
  std::map<std::uint32_t, std::string> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path(), ignored)) {
    const std::optional<ChakraName> name = parse_chakra_name(entry.path().filename());
    if (!name || !name->rank || name->prefix != prefix.filename()) continue;
    // A plain file goes before its compressed twin, whatever the folder's order.
    std::string& chosen = files[*name->rank];
    if (chosen.empty() || entry.path().string() < chosen) chosen = entry.path();
  }
  return files;
}

}  // namespace

std::vector<ChakraNode> read_chakra_file(const std::string& path) {
  std::string bytes = read_bytes(path, kLargestTrace);
  if (bytes.starts_with("\xFD"
                        "7zXZ"))
    bytes = unpack_xz(bytes, path);
  if (bytes.starts_with("\x1F\x8B"))
    throw InputError(path + ": this is compressed with gzip; unpack it, or use xz");
  if (bytes.starts_with("{\"") || bytes.starts_with("{\n "))
    throw InputError(path + ": this is JSON; convert it to protobuf with chakra_converter");

  std::vector<ChakraNode> nodes;
  const char* const end = bytes.data() + bytes.size();
  for (const char* at = bytes.data(); at != end;) {
    const std::ptrdiff_t offset = at - bytes.data();
    try {
      const std::uint64_t length = protozero::decode_varint(&at, end);
      if (length > static_cast<std::uint64_t>(end - at)) throw protozero::end_of_buffer_exception();
      if (offset > 0) nodes.push_back(read_node({at, length}));
      at += length;
    } catch (const protozero::exception&) {
      throw InputError(
          fmt::format("{}: byte {}: the trace is truncated or damaged in the message that starts here, after "
                      "{} whole nodes",
                      path, offset, nodes.size()));
    }
  }
  if (nodes.empty()) throw InputError(path + ": it has no nodes; is the trace truncated?");
  return nodes;
}

bool names_chakra_files(const std::string& path) {
  std::error_code ignored;
  return parse_chakra_name(path) ||
         (!std::filesystem::exists(path, ignored) && !files_with_prefix(path).empty());
}

std::map<std::uint32_t, std::string> chakra_files(const std::vector<std::string>& paths) {
  std::map<std::uint32_t, std::string> files;
  if (paths.size() == 1) {
    const std::optional<ChakraName> name = parse_chakra_name(paths.front());
    std::error_code ignored;
    if (!name || (name->rank && std::filesystem::exists(paths.front(), ignored)))
      files = files_with_prefix(name ? name->prefix : paths.front());
    if (!files.empty()) return files;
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

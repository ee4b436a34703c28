// The files of a Chakra execution trace (MLCommons, schema/protobuf/et_def.proto): protobuf messages, each
// after its length; first some metadata, and then the nodes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sluice {

struct ChakraNode {
  enum Type : std::uint64_t { kCompute = 4, kSend = 5, kReceive = 6, kCollective = 7 };

  std::uint64_t id = 0;
  std::uint64_t type = 0;
  std::uint64_t microseconds = 0;
  std::vector<std::uint64_t> data_parents;
  std::vector<std::uint64_t> control_parents;
  // Its attributes, in whichever integer type they came.
  std::optional<std::int64_t> comm_type;
  std::optional<std::int64_t> comm_size;
  std::optional<std::int64_t> comm_src;
  std::optional<std::int64_t> comm_dst;
  std::optional<std::int64_t> comm_tag;
  std::optional<std::int64_t> is_cpu_op;
  std::string pg_name;
};

/// It may be compressed with xz. Throws InputError.
std::vector<ChakraNode> read_chakra_file(const std::string& path);

bool names_chakra_files(const std::string& path);

/// By rank. One path stands for all the NAME.RANK.et of its folder, and may be just NAME. Several stand for
/// themselves. Throws InputError.
std::map<std::uint32_t, std::string> chakra_files(const std::vector<std::string>& paths);

}  // namespace sluice

// The files of a Chakra execution trace (MLCommons, schema/protobuf/et_def.proto): protobuf messages, each
// after its length; first some metadata, and then the nodes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/import_report.hpp"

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
  std::optional<std::int64_t> num_ops;
  std::string group;         ///< pg_name or comm_group
  std::string involved_dim;  ///< such as "10": the first of two dimensions
  bool lists_groups = false;
};

struct ChakraFile {
  std::string path;
  std::vector<ChakraNode> nodes{};
  std::string process_groups{};  ///< as PyTorch lists them: JSON within Python's notation

  /// Throws InputError.
  static ChakraFile read(const std::string& path, ImportReport& report);
};

bool names_chakra_files(const std::string& path);
bool starts_like_chakra(const std::string& path);

/// By rank. One path stands for all the files of its folder that differ only in their rank, and may be just
/// the NAME of NAME.RANK.et. Several stand for themselves. Throws InputError.
std::map<std::uint32_t, std::string> chakra_files(const std::vector<std::string>& paths);

}  // namespace sluice

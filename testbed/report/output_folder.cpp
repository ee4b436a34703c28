#include "testbed/report/output_folder.hpp"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "core/error.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = ".sluice-files";

/// 0 if it cannot be read.
std::uint32_t checksum_of(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return 0;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(1U << 18U);
  std::uint32_t checksum = 0;
  while (file.read(block.data(), std::ssize(block)) || file.gcount() > 0)
    checksum = crc32_gzip_refl(checksum, reinterpret_cast<const unsigned char*>(block.data()),
                               static_cast<std::uint64_t>(file.gcount()));
  return checksum;
}

fs::path draft_for(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), getpid());
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, const std::vector<std::string>& file_names)
    : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error)
    throw InputError(fmt::format("--out {}: cannot make the folder: {}", path_.string(), error.message()));
  std::ifstream manifest(path_ / kManifest);
  std::uint32_t checksum = 0;
  for (std::string name; manifest >> name >> checksum;) checksums_[name] = checksum;

  for (const std::string& name : file_names) {
    if (!fs::exists(fs::symlink_status(path_ / name, error))) continue;
    if (checksums_.contains(name) && checksums_[name] == checksum_of(path_ / name)) continue;
    throw InputError(fmt::format(
        "the folder {} holds a {} that Sluice did not write, or that was edited; choose another with --out",
        path_.string(), name));
  }

  try {
    save_manifest();
  } catch (const RunError& failure) {
    throw InputError(fmt::format("--out {}: {}", path_.string(), failure.what()));
  }
}

void OutputFolder::write(const std::string& file_name, const std::string& content) {
  write_whole_file(path_ / file_name, content);
  checksums_[file_name] = checksum_of(path_ / file_name);
  save_manifest();
}

fs::path OutputFolder::draft_of(const std::string& file_name) const { return draft_for(path_ / file_name); }

void OutputFolder::adopt_draft(const std::string& file_name) {
  std::error_code error;
  fs::rename(draft_of(file_name), path_ / file_name, error);
  if (error) throw RunError(error.message());
  checksums_[file_name] = checksum_of(path_ / file_name);
  save_manifest();
}

void OutputFolder::save_manifest() const {
  std::string lines;
  for (const auto& [name, checksum] : checksums_) lines += fmt::format("{} {}\n", name, checksum);
  write_whole_file(path_ / kManifest, lines);
}

void write_whole_file(const fs::path& path, const std::string& content) {
  const fs::path partial = draft_for(path);
  std::ofstream file(partial, std::ios::binary);
  file << content;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) fs::rename(partial, path, error);
  if (file && !error) return;
  std::error_code ignored;
  fs::remove(partial, ignored);
  throw RunError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

}  // namespace sluice

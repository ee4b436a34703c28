#include "analysis/report/output_folder.hpp"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/error.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = ".sluice-files";

fs::path draft_for(const fs::path& path) {
  return path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), getpid());
}

/// Without links, dots and doubled slashes.
fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

/// It removes the draft if it fails.
void write_draft(const fs::path& path, const std::string& content) {
  std::ofstream file(draft_for(path), std::ios::binary);
  file << content;
  file.close();
  if (file) return;
  const std::string cause = std::generic_category().message(errno);
  std::error_code ignored;
  fs::remove(draft_for(path), ignored);
  throw RunError(fmt::format("cannot write {}: {}", path.string(), cause));
}

/// Likewise.
void publish_draft(const fs::path& path) {
  std::error_code error;
  fs::rename(draft_for(path), path, error);
  if (!error) return;
  std::error_code ignored;
  fs::remove(draft_for(path), ignored);
  throw RunError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

}  // namespace

std::optional<std::uint32_t> checksum_of_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(1U << 16U);
  std::uint32_t checksum = 0;
  while (file.read(block.data(), std::ssize(block)) || file.gcount() > 0)
    checksum = crc32_gzip_refl(checksum, reinterpret_cast<const unsigned char*>(block.data()),
                               static_cast<std::uint64_t>(file.gcount()));
  return file.eof() ? std::optional(checksum) : std::nullopt;
}

OutputFolder::OutputFolder(fs::path path, const std::vector<std::string>& file_names,
                           const std::vector<std::string>& inputs)
    : path_(std::move(path)) {
  for (const std::string& input : inputs) inputs_.insert(real_path(input));
  std::error_code error;
  fs::create_directories(path_, error);
  if (error)
    throw InputError(fmt::format("--out {}: cannot make the folder: {}", path_.string(), error.message()));
  std::ifstream manifest(path_ / kManifest);
  std::uint32_t checksum = 0;
  for (std::string name; manifest >> name >> checksum;) checksums_[name] = checksum;
  had_results_ = std::ranges::any_of(checksums_, [this](const auto& entry) { return is_there(entry.first); });

  for (const std::string& name : file_names) {
    if (!is_there(name)) continue;
    if (is_unedited(name) && is_input(name))
      throw InputError(
          fmt::format("this run reads {}, and would replace it; choose another folder with --out",
                      (path_ / name).string()));
    if (is_unedited(name)) continue;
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

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  for (const std::string& name : drafts_) fs::remove(draft_of(name), ignored);
}

void OutputFolder::write(const std::string& file_name, const std::string& content) {
  write_draft(path_ / file_name, content);
  add_draft(file_name);
}

fs::path OutputFolder::draft_of(const std::string& file_name) const { return draft_for(path_ / file_name); }

void OutputFolder::publish() {
  for (const std::string& name : drafts_) {
    checksums_[name] = checksum_of_file(draft_of(name)).value_or(0);
    publish_draft(path_ / name);
    published_.insert(name);
    save_manifest();
  }
  drafts_.clear();
}

std::vector<std::string> OutputFolder::remove_earlier(const std::function<bool(const std::string&)>& wanted) {
  std::vector<std::string> edited;
  const std::string inside = real_path(path_) / "";
  std::erase_if(checksums_, [&](const auto& entry) {
    const std::string& name = entry.first;
    if (published_.contains(name) || (wanted && wanted(name))) return false;
    // A manifest comes with the folder, from anyone, and may name a file outside it.
    const fs::path file = path_ / name;
    if (!is_there(name) || !real_path(file).string().starts_with(inside)) return true;
    if (is_input(name)) return false;
    if (!is_unedited(name)) {
      edited.push_back(name);
      return true;
    }
    std::error_code ignored;
    const bool is_removed = fs::remove(file, ignored);
    if (fs::path(name).has_parent_path()) rmdir(file.parent_path().c_str());  // only if it is empty
    return is_removed;
  });
  save_manifest();
  return edited;
}

void OutputFolder::add_to_manifest(const fs::path& folder, const std::string& file_name) {
  if (const std::optional<std::uint32_t> checksum = checksum_of_file(folder / file_name))
    std::ofstream(folder / kManifest, std::ios::app) << fmt::format("{} {}\n", file_name, *checksum);
}

bool OutputFolder::is_there(const std::string& file_name) const {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path_ / file_name, ignored));
}

bool OutputFolder::is_unedited(const std::string& file_name) const {
  return checksums_.contains(file_name) && checksums_.at(file_name) == checksum_of_file(path_ / file_name);
}

bool OutputFolder::is_input(const std::string& file_name) const {
  return inputs_.contains(real_path(path_ / file_name));
}

void OutputFolder::save_manifest() const {
  std::string lines;
  for (const auto& [name, checksum] : checksums_) lines += fmt::format("{} {}\n", name, checksum);
  write_whole_file(path_ / kManifest, lines);
}

void write_whole_file(const fs::path& path, const std::string& content) {
  write_draft(path, content);
  publish_draft(path);
}

}  // namespace sluice

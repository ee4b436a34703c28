#include "testbed/report/output_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/error.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = ".sluice-files";

}  // namespace

OutputFolder::OutputFolder(fs::path path, const std::vector<std::string>& file_names)
    : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error)
    throw InputError(fmt::format("--out {}: cannot make the folder: {}", path_.string(), error.message()));
  std::ifstream manifest(path_ / kManifest);
  for (std::string name; std::getline(manifest, name);) ours_.push_back(name);

  for (const std::string& name : file_names) {
    if (!fs::exists(fs::symlink_status(path_ / name, error)) || std::ranges::find(ours_, name) != ours_.end())
      continue;
    throw InputError(fmt::format("--out {}: it holds a {} that Sluice did not write; choose another folder",
                                 path_.string(), name));
  }
  try {
    save_manifest();
  } catch (const RunError& failure) {
    throw InputError(fmt::format("--out {}: {}", path_.string(), failure.what()));
  }
}

void OutputFolder::write(const std::string& file_name, const std::string& content) {
  replace(file_name, content);
  if (std::ranges::find(ours_, file_name) != ours_.end()) return;
  ours_.push_back(file_name);
  save_manifest();
}

void OutputFolder::save_manifest() const { replace(kManifest, fmt::format("{}", fmt::join(ours_, "\n"))); }

void OutputFolder::replace(const std::string& file_name, const std::string& content) const {
  const fs::path partial = path_ / fmt::format(".{}.{}.partial", file_name, getpid());
  std::ofstream file(partial, std::ios::binary);
  file << content;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) fs::rename(partial, path_ / file_name, error);
  if (file && !error) return;
  std::error_code ignored;
  fs::remove(partial, ignored);
  throw RunError(fmt::format("cannot write {}: {}", (path_ / file_name).string(), error.message()));
}

}  // namespace sluice

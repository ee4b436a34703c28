#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace sluice {

/// The file appears whole or not at all. Throws RunError.
void write_whole_file(const std::filesystem::path& path, const std::string& content);

/// The folder of --out. A manifest lists the files that it wrote, and it replaces no others, nor one that was
/// edited.
class OutputFolder {
 public:
  /// Makes the folder and claims `file_names` in it, before a run is spent on it. Throws InputError.
  OutputFolder(std::filesystem::path path, const std::vector<std::string>& file_names);

  /// As write_whole_file().
  void write(const std::string& file_name, const std::string& content);

  /// For a file that is too large to hold: write it there, and then adopt it. That throws RunError.
  [[nodiscard]] std::filesystem::path draft_of(const std::string& file_name) const;
  void adopt_draft(const std::string& file_name);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void save_manifest() const;

  std::filesystem::path path_;
  std::map<std::string, std::uint32_t> checksums_;  // by file name
};

}  // namespace sluice

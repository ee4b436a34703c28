#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace sluice {

/// The file appears whole or not at all. Throws RunError.
void write_whole_file(const std::filesystem::path& path, const std::string& content);

/// Nothing unless it is a regular file that can be read.
std::optional<std::uint32_t> checksum_of_file(const std::filesystem::path& path);

/// The folder of --out. A manifest lists the files that Sluice wrote there. It replaces and removes no
/// others, nor one that was edited or that the run reads.
class OutputFolder {
 public:
  /// Makes the folder and claims `file_names` in it, before a run is spent on it. Throws InputError.
  OutputFolder(std::filesystem::path path, const std::vector<std::string>& file_names,
               const std::vector<std::string>& inputs);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Removes the drafts that were not published.
  ~OutputFolder();

  /// Writes a draft of the file. Throws RunError.
  void write(const std::string& file_name, const std::string& content);
  /// For a file that is too large to hold: write it there, and then add it.
  [[nodiscard]] std::filesystem::path draft_of(const std::string& file_name) const;
  void add_draft(const std::string& file_name) { drafts_.insert(file_name); }

  /// Puts the drafts in their places. Until then, what was there is untouched. Throws RunError.
  void publish();
  /// Removes the files of earlier runs, unless they are `wanted`. Returns those that stay because they were
  /// edited. Throws RunError.
  std::vector<std::string> remove_earlier(
      const std::function<bool(const std::string& file_name)>& wanted = {});

  [[nodiscard]] bool had_results() const { return had_results_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Adds a file that was just written to a folder's manifest, at a cost that does not grow with it. An
  /// OutputFolder that is open on it meanwhile would drop the entry at its next change.
  static void add_to_manifest(const std::filesystem::path& folder, const std::string& file_name);

 private:
  [[nodiscard]] bool is_there(const std::string& file_name) const;
  [[nodiscard]] bool is_unedited(const std::string& file_name) const;
  [[nodiscard]] bool is_input(const std::string& file_name) const;
  void save_manifest() const;

  std::filesystem::path path_;
  std::set<std::filesystem::path> inputs_;
  std::map<std::string, std::uint32_t> checksums_;  // by file name
  bool had_results_ = false;
  std::set<std::string> drafts_;
  std::set<std::string> published_;
};

}  // namespace sluice

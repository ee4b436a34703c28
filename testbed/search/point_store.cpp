#include "testbed/search/point_store.hpp"

#include <fmt/format.h>
#include <isa-l/crc64.h>

#include "analysis/report/output_folder.hpp"
#include "core/error.hpp"
#include "core/text_file.hpp"
#include "scenario/input_files.hpp"

namespace sluice {
namespace {

std::uint64_t checksum_with(std::uint64_t checksum, const std::vector<std::string>& texts) {
  // Each ends with its zero byte, which keeps them apart.
  for (const std::string& text : texts)
    checksum =
        crc64_ecma_refl(checksum, reinterpret_cast<const unsigned char*>(text.c_str()), text.size() + 1);
  return checksum;
}

std::filesystem::file_time_type time_of_change(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::last_write_time(path, ignored);
}

}  // namespace

PointStore::PointStore(std::filesystem::path folder, const SearchBase& base) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error)
    throw InputError(fmt::format("cannot make the folder {}: {}", folder_.string(), error.message()));
  checksum_ = checksum_with_files(0, {"/proc/self/exe", base.scenario});
  for (const std::vector<std::string>& paths :
       {base.plugins, input_files(read_document(base.scenario)), input_files(base.assignments)})
    checksum_ = checksum_with_files(checksum_, paths);
  checksum_ = checksum_with(checksum_with(checksum_, base.variants), base.assignments);
}

/// It goes by a file's own name, which may hold a rank, and not by its folder, so that all can be moved.
std::uint64_t PointStore::checksum_with_files(std::uint64_t checksum,
                                              const std::vector<std::string>& paths) const {
  for (const std::string& path : paths) {
    const auto [entry, is_new] = inputs_.try_emplace(path);
    if (is_new) entry->second = {time_of_change(path), checksum_of_file(path)};
    const std::optional<std::uint32_t> content = entry->second.checksum;
    checksum = checksum_with(
        checksum, {std::filesystem::path(path).filename(), content ? std::to_string(*content) : ""});
  }
  return checksum;
}

std::filesystem::path PointStore::path_of(const Point& point, const char* extension) const {
  std::uint64_t own = checksum_with(0, point);
  for (const std::string& assignment : point) {
    const auto [entry, is_new] = inputs_of_.try_emplace(assignment);
    if (is_new) entry->second = input_files(Point{assignment});
    own = checksum_with_files(own, entry->second);
  }
  return folder_ / fmt::format("{:016x}-{:016x}.{}", checksum_, own, extension);
}

bool PointStore::is_own(const std::string& file_name) const {
  return file_name.starts_with(fmt::format("{:016x}-", checksum_));
}

std::vector<std::string> PointStore::inputs() const {
  std::vector<std::string> paths;
  paths.reserve(inputs_.size());
  for (const auto& entry : inputs_) paths.push_back(entry.first);
  return paths;
}

/// Each run reads them anew, so its results could be of other content than its file's name stands for.
void PointStore::require_unchanged_inputs() const {
  for (auto& [path, input] : inputs_) {
    const auto changed_at = time_of_change(path);
    if (std::exchange(input.changed_at, changed_at) != changed_at && checksum_of_file(path) != input.checksum)
      throw RunError(
          path + " has changed during the sweep, and its points must all be of one experiment; run it again");
  }
}

bool PointStore::was_tried(const Point& point) const {
  return exists(path_of(point, "json")) || exists(path_of(point, "error"));
}

std::optional<ChildResult> PointStore::find(const Point& point) const {
  if (!was_tried(point)) return std::nullopt;
  if (!exists(path_of(point, "json"))) return ChildResult{{}, {}, read_bytes(path_of(point, "error"), kMiB)};
  ChildResult result{{}, Figures::of_summary(read_bytes(path_of(point, "json"), kGiB)), {}};
  if (result.runs.empty()) result.error = "its file is damaged";
  return result;
}

std::string PointStore::keep(const Point& point, const ChildResult& result) const {
  require_unchanged_inputs();
  const std::filesystem::path path = path_of(point, result.runs.empty() ? "error" : "json");
  write_whole_file(path, result.runs.empty() ? result.error : result.summary);
  return path.filename();
}

void PointStore::forget_failure(const Point& point) const {
  std::error_code ignored;
  for (const char* const extension : {"error", "json"})
    std::filesystem::remove(path_of(point, extension), ignored);
}

}  // namespace sluice

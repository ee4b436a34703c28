#include "testbed/search/point_store.hpp"

#include <fmt/format.h>
#include <isa-l/crc64.h>

#include "core/error.hpp"
#include "core/text_file.hpp"
#include "testbed/report/output_folder.hpp"

namespace sluice {
namespace {

std::uint64_t checksum_with(std::uint64_t checksum, const std::vector<std::string>& texts) {
  // Each ends with its zero byte, which keeps them apart.
  for (const std::string& text : texts)
    checksum =
        crc64_ecma_refl(checksum, reinterpret_cast<const unsigned char*>(text.c_str()), text.size() + 1);
  return checksum;
}

}  // namespace

PointStore::PointStore(std::filesystem::path folder, const SearchBase& base) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error)
    throw InputError(fmt::format("cannot make the folder {}: {}", folder_.string(), error.message()));
  checksum_ = checksum_with(0, {SLUICE_VERSION, read_bytes(base.scenario, kGiB)});
  for (const std::string& plugin : base.plugins)
    checksum_ = checksum_with(checksum_, {read_bytes(plugin, kGiB)});
  checksum_ = checksum_with(checksum_with(checksum_, base.variants), base.assignments);
}

std::filesystem::path PointStore::path_of(const Point& point, const char* extension) const {
  return folder_ / fmt::format("{:016x}.{}", checksum_with(checksum_, point), extension);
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

void PointStore::keep(const Point& point, const ChildResult& result) const {
  write_whole_file(path_of(point, result.runs.empty() ? "error" : "json"),
                   result.runs.empty() ? result.error : result.summary);
}

void PointStore::forget_failure(const Point& point) const {
  std::error_code ignored;
  for (const char* const extension : {"error", "json"})
    std::filesystem::remove(path_of(point, extension), ignored);
}

}  // namespace sluice

#include "scenario/input_files.hpp"

#include <filesystem>
#include <set>

#include "core/error.hpp"
#include "traffic-gen/workload/traces/chakra_file.hpp"

namespace sluice {
namespace {

class InputFileFinder {
 public:
  explicit InputFileFinder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Every setting that names a file is called `file`.
  void search(const Entry& entry) {
    if (entry.key == "file" && entry.value) add(*entry.value);
    for (const Entry& child : entry.children) search(child);
  }

  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

 private:
  void add(const Value& value) {
    if (const auto* const list = value.as<Value::List>()) {
      for (const Value& each : *list) add(each);
      return;
    }
    std::error_code ignored;
    const std::string path = std::filesystem::absolute(folder_ / value.text(), ignored);
    if (!seen_.insert(path).second) return;
    files_.push_back(path);
    if (std::filesystem::is_regular_file(path, ignored) && !names_chakra_files(path)) return;
    for (const auto& entry : chakra_files({path})) {
      if (seen_.insert(entry.second).second) files_.push_back(entry.second);
    }
  }

  std::filesystem::path folder_;
  std::set<std::string> seen_;
  std::vector<std::string> files_;
};

}  // namespace

std::vector<std::string> input_files(const Entry& document) {
  InputFileFinder finder(std::filesystem::path(document.origin).parent_path());
  finder.search(document);
  return finder.files();
}

std::vector<std::string> input_files(const std::vector<std::string>& assignments) {
  InputFileFinder finder({});
  for (const std::string& assignment : assignments) {
    try {
      finder.search(parse_assignment(assignment));
    } catch (const InputError&) {
      continue;  // loading the scenario will report it
    }
  }
  return finder.files();
}

std::vector<std::string> input_files(const Entry& document, const std::vector<std::string>& assignments) {
  std::vector<std::string> files = input_files(document);
  std::ranges::copy(input_files(assignments), std::back_inserter(files));
  return files;
}

}  // namespace sluice

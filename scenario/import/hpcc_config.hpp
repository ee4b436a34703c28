// The settings of the HPCC ns-3 simulator and its descendants. Its files are streams of words.
#pragma once

#include <map>
#include <optional>

#include "scenario/import/word_file.hpp"

namespace sluice {

/// These two read a number with its unit. ns-3 takes a bare rate as bits a second.
Rate read_ns3_rate(WordFile& file, std::string_view what, Rate least, Rate most = kFastestLink);
Time read_ns3_delay(WordFile& file);
/// What follows the last of so many rows of that kind. The simulator never reads it.
void skip_surplus(WordFile& file, std::string_view kind, std::int64_t count, ImportReport& report);

/// config.txt. Of a key that stands twice, the last counts. It remembers which keys were asked for.
class HpccConfig {
 public:
  HpccConfig(const std::string& path, ImportReport& report);

  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  double number(const std::string& key, double otherwise);
  bool flag(const std::string& key, bool otherwise) { return number(key, otherwise ? 1 : 0) != 0; }
  std::optional<Rate> rate(const std::string& key);
  /// Empty if the key is absent. For a map, it is pairs of a link's rate and a value.
  std::vector<double> numbers(const std::string& key);
  /// The file that a key names, which is looked for from here, and from the config's folder and those above
  /// it.
  std::string path(const std::string& key);

  /// Of the keys that nobody has asked for.
  void report_unused() const;
  [[noreturn]] void fail(const std::string& key, const std::string& problem) const;

 private:
  struct Given {
    std::size_t line = 0;
    std::vector<double> numbers{};
    std::optional<Rate> rate{};
    std::string text{};
    bool is_used = false;
  };

  Given read_value(const std::string& key);
  const Given* use(const std::string& key);

  WordFile file_;
  ImportReport& report_;
  std::map<std::string, Given> values_;
};

}  // namespace sluice

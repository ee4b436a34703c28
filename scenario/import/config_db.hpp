#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/import_report.hpp"

namespace sluice {

/// SONiC's configuration: tables of entries of fields, all text.
class ConfigDb {
 public:
  using Fields = std::map<std::string, std::string>;
  using Table = std::map<std::string, Fields>;

  /// The table in which a pg_profile_lookup.ini is kept, by "SPEED|CABLE".
  static constexpr const char* kLookup = "pg_profile_lookup.ini";

  /// JSON, or a pg_profile_lookup.ini. Its fields replace those already read. Throws InputError.
  void read(const std::string& path, ImportReport& report);
  /// By table, the fields that a reader uses. None stands for all.
  using UsedFields = std::map<std::string, std::set<std::string>>;
  void report_all_but(const UsedFields& used, ImportReport& report) const;

  /// Empty if it is missing.
  [[nodiscard]] const Table& table(const std::string& name) const;
  /// `reference` is a name, or "[TABLE|name]" as older releases write it. Null if there is no such entry.
  [[nodiscard]] const Fields* find(const std::string& table_name, std::string reference) const;

  /// Its table and key, for a message.
  [[nodiscard]] std::string name_of(const Fields* entry) const;

  /// By index, the entries of a table whose keys are like "Ethernet0,Ethernet4|3-4". A chassis puts its line
  /// card and ASIC in front.
  [[nodiscard]] std::map<int, const Fields*> of_port(const std::string& table_name,
                                                     const std::string& port) const;
  /// The entry whose key names the port, alone or in a list.
  [[nodiscard]] const Fields* entry_of(const std::string& table_name, const std::string& port) const;

 private:
  /// Of one port in one table. The key without an index is at -1.
  struct PortEntries {
    std::map<int, const Fields*> by_index;
    std::set<int> are_its_own;  ///< and not for a list of ports
  };

  [[nodiscard]] const PortEntries& entries_of(const std::string& table_name, const std::string& port) const;
  void read_json(const std::string& text, const std::string& path, ImportReport& report);
  void read_lookup(const std::string& text, const std::string& path);

  std::map<std::string, Table> tables_;
  mutable std::map<std::string, std::map<std::string, PortEntries>>
      by_port_;  // by table, once it is asked for
};

/// Such as "3,4" or "3-4", each from 0 to 63. Throws InputError.
std::vector<int> indices_in(const std::string& text);

}  // namespace sluice

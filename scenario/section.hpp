#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "scenario/document.hpp"

namespace sluice {

/// Things that are probably mistakes but do not stop a run. Each is kept once.
class Warnings {
 public:
  void add(std::string text);
  [[nodiscard]] const std::vector<std::string>& all() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::set<std::string> known_;
};

/// Dotted keys with their values.
using Assignments = std::vector<std::pair<std::string, Value>>;

/// A table of a document, which may be absent. It reads settings, and says where their errors are.
class Section {
 public:
  Section(const Entry& document, Warnings& warnings)
      : entry_(&document), origin_(document.origin), file_(document.origin), warnings_(&warnings) {}

  /// Fails if the key holds a value and not a table.
  [[nodiscard]] Section child(const std::string& key) const;
  /// Those of [[key]] or of [key.NAME].
  [[nodiscard]] std::vector<Section> items(const std::string& key) const;

  [[nodiscard]] bool exists() const { return entry_ != nullptr; }
  [[nodiscard]] const std::string& name() const { return entry_->key; }
  [[nodiscard]] bool has(const std::string& dotted_key) const;
  [[nodiscard]] Assignments assignments() const;

  /// Gives `settings` their values. Any other key is an error, except for the tables named in `subsections`.
  void read(const Settings& settings, const std::vector<std::string>& subsections = {}) const;
  /// Like read(), but leaves all other keys alone.
  void read_only(const Settings& settings) const;

  /// Declares and reads in one.
  template <class Declared>
  void read_into(Declared& target, const std::vector<std::string>& subsections = {}) const {
    Settings settings;
    target.declare(settings);
    read(settings, subsections);
  }

  /// Both put the file, the line and the full key in front of `problem`. The key may be empty or absent.
  [[noreturn]] void fail(const std::string& dotted_key, const std::string& problem) const;
  void warn(const std::string& dotted_key, const std::string& problem) const;

  /// Runs `action`, and places any InputError from it: a SettingError at its key, the rest at `dotted_key`.
  template <class Action>
  // NOLINTNEXTLINE(modernize-use-nodiscard): some actions return nothing
  auto placing_errors(const std::string& dotted_key, Action action) const {
    try {
      return action();
    } catch (const SettingError& error) {
      fail(error.key(), error.what());
    } catch (const InputError& error) {
      fail(dotted_key, error.what());
    }
  }

 private:
  [[nodiscard]] std::pair<const Entry*, bool> closest(const std::string& dotted_key) const;
  [[nodiscard]] std::string describe(const std::string& dotted_key, const std::string& problem) const;
  void reject_unknown(const Entry& table, const std::string& prefix, const std::vector<std::string>& known,
                      const std::vector<std::string>& subsections) const;

  const Entry* entry_;
  std::string path_;
  std::string origin_;
  std::string file_;
  Warnings* warnings_;
};

/// Every setting that is in effect and has a value.
Assignments current_values(const Settings& settings);

}  // namespace sluice

// Declared settings. A component keeps its settings in a plain struct, whose initial values are the defaults,
// and names each once:
//
//   void declare(Settings& settings) {
//     settings.add("timer", timer, kind::Duration{1us, 1s}, "Time between rate increases.");
//   }
//
// Reading a scenario, --set, error messages, the resolved scenario and the reference page all come from that.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/setting_kinds.hpp"
#include "core/value.hpp"

namespace sluice {

struct Setting {
  std::string key;  ///< dotted, relative to the section
  std::string help;
  std::string accepts;
  std::function<void(const Value&)> read;       ///< throws InputError
  std::function<std::optional<Value>()> write;  ///< nothing if it is unset
  bool is_required = false;
  bool is_preset = false;
  std::function<bool()> applies;
  std::string condition;  ///< `applies`, in words

  Setting& required() {
    is_required = true;
    return *this;
  }

  /// Setting it otherwise draws a warning. `test` may look at settings that were declared earlier.
  Setting& only_if(std::string in_words, std::function<bool()> test) {
    condition = std::move(in_words);
    applies = std::move(test);
    return *this;
  }

  /// `choose_defaults` sets the defaults of the settings after this one, which are read after it.
  Setting& preset(std::function<void()> choose_defaults) {
    is_preset = true;
    return then(std::move(choose_defaults));
  }

  /// Runs `action` once a value is read.
  Setting& then(std::function<void()> action) {
    read = [first = std::move(read), action = std::move(action)](const Value& value) {
      first(value);
      action();
    };
    return *this;
  }

  [[nodiscard]] bool in_effect() const { return !applies || applies(); }
};

/// The settings of one section. It refers to their targets, and must not outlive them.
class Settings {
 public:
  template <class Type, class Kind>
  Setting& add(std::string_view key, Type& target, Kind kind, std::string_view help) {
    return append(
        key, help, kind.describe(),
        [&target, kind](const Value& value) { target = static_cast<Type>(kind.parse(value)); },
        [&target, kind] { return std::optional<Value>(kind.print(target)); });
  }

  /// A setting that may be absent.
  template <class Type, class Kind>
  Setting& add(std::string_view key, std::optional<Type>& target, Kind kind, std::string_view help) {
    return append(
        key, help, kind.describe(),
        [&target, kind](const Value& value) { target = static_cast<Type>(kind.parse(value)); },
        [&target, kind] { return target ? std::optional<Value>(kind.print(*target)) : std::nullopt; });
  }

  /// A setting that is worked out from others unless it is given. Its help says how.
  template <class Type, class Kind>
  Setting& add_automatic(std::string_view key, std::optional<Type>& target, Kind kind,
                         std::string_view help) {
    return append(
        key, help, "auto, or " + kind.describe(),
        [&target, kind](const Value& value) {
          target.reset();
          if (value.text() != kAuto) target = static_cast<Type>(kind.parse(value));
        },
        [&target, kind] {
          return std::optional<Value>(target ? kind.print(*target) : Value{std::string(kAuto)});
        });
  }

  [[nodiscard]] const std::deque<Setting>& all() const { return settings_; }

 private:
  static constexpr const char* kAuto = "auto";

  Setting& append(std::string_view key, std::string_view help, std::string accepts,
                  std::function<void(const Value&)> read, std::function<std::optional<Value>()> write) {
    Setting& setting = settings_.emplace_back();
    setting.key = key;
    setting.help = help;
    setting.accepts = std::move(accepts);
    setting.read = std::move(read);
    setting.write = std::move(write);
    return setting;
  }

  std::deque<Setting> settings_;
};

}  // namespace sluice

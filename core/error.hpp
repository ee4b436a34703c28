#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sluice {

/// The user asked for something wrong or impossible. Exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An InputError about one setting. The scenario reader adds the file and line of `key`, which is relative
/// to the section that declared it.
class SettingError : public InputError {
 public:
  SettingError(std::string key, const std::string& problem) : InputError(problem), key_(std::move(key)) {}
  [[nodiscard]] const std::string& key() const { return key_; }

 private:
  std::string key_;
};

/// Runs `action`, and puts the result of `place` in front of any InputError from it that names no setting.
template <class Place, class Action>
auto placing_errors(Place place, Action action) {
  try {
    return action();
  } catch (const SettingError&) {
    throw;
  } catch (const InputError& error) {
    throw InputError(place() + ": " + error.what());
  }
}

/// The input was sound, but the run could not go on. Exit status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A RunError that already names the algorithm at fault.
class AlgorithmFault : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace sluice

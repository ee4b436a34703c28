// Algorithms by name. This is the one header that a plugin for the NIC needs.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/controller.hpp"
#include "cc/path_chooser.hpp"
#include "cc/receiver.hpp"

/// The same in every version, so that a plugin for another can be told so. It only takes note.
extern "C" void sluice_register(int interface_version, int kind, const char* name, void* (*make)()) noexcept;

namespace sluice {

/// It goes up whenever a plugin must be built again.
constexpr int kInterfaceVersion = 5;

enum class ComponentKind { kController, kPathChooser, kSwitchAlgorithm, kReceiver };

/// An algorithm's file registers it with one line at namespace scope:
///
///     const bool kRegistered = register_algorithm<MyAlgorithm>("my-name");
///
/// It is static, so that a plugin never runs the program's copy, with the program's version in it.
template <class Type>
static bool register_algorithm(const char* name) noexcept {
  constexpr ComponentKind kKind = std::is_base_of_v<Algorithm, Type>       ? ComponentKind::kController
                                  : std::is_base_of_v<PathAlgorithm, Type> ? ComponentKind::kPathChooser
                                  : std::is_base_of_v<ReceiverAlgorithm, Type>
                                      ? ComponentKind::kReceiver
                                      : ComponentKind::kSwitchAlgorithm;
  static_assert(kKind != ComponentKind::kSwitchAlgorithm || std::is_base_of_v<SwitchAlgorithm, Type>);
  sluice_register(kInterfaceVersion, static_cast<int>(kKind), name,
                  []() -> void* { return static_cast<Component*>(std::make_unique<Type>().release()); });
  return true;
}

/// Adds a shared library's algorithms. Throws InputError, and the program should then end.
void load_plugin(const std::string& path);
/// Adds an algorithm that is no C++ class. Throws InputError.
void add_algorithm(ComponentKind kind, const std::string& name,
                   const std::function<std::unique_ptr<Component>()>& make);

std::vector<std::string> algorithm_names();
std::vector<std::string> path_algorithm_names();
std::vector<std::string> switch_algorithm_names();
std::vector<std::string> receiver_algorithm_names();

/// With default settings. `name` is one of those above.
std::unique_ptr<Algorithm> make_algorithm(std::string_view name);
std::unique_ptr<PathAlgorithm> make_path_algorithm(std::string_view name);
std::unique_ptr<SwitchAlgorithm> make_switch_algorithm(std::string_view name);
std::unique_ptr<ReceiverAlgorithm> make_receiver_algorithm(std::string_view name);

}  // namespace sluice

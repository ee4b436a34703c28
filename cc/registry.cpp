#include "cc/registry.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "cc/switch_algorithm.hpp"
#include "core/error.hpp"
#include "core/registry.hpp"

namespace sluice {
namespace {

using MakeComponent = std::function<std::unique_ptr<Component>()>;

template <class Type>
struct ComponentMaker {
  MakeComponent make;

  static std::unique_ptr<Type> make_named(std::string_view name) {
    return std::unique_ptr<Type>(
        static_cast<Type*>(Registry<ComponentMaker>::at(name).second.make().release()));
  }
};

/// A plugin registers while it is being loaded, when it cannot be refused yet.
struct Registration {
  int interface_version;
  std::string name;
  std::optional<std::string> namesake;
};

std::vector<Registration>& registrations() {
  static std::vector<Registration> all;
  return all;
}

bool is_fit_name(const std::string& name) {
  return !name.empty() && name != "auto" &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

template <class Type>
void register_as(int interface_version, const std::string& name, const MakeComponent& make) {
  const auto* const namesake = Registry<ComponentMaker<Type>>::find(name);
  // Python goes on after a refusal, and must not find the algorithm then.
  if (namesake == nullptr && interface_version == kInterfaceVersion && is_fit_name(name))
    Registry<ComponentMaker<Type>>::add(name, {make});
  registrations().push_back(
      {interface_version, name, namesake != nullptr ? std::optional(namesake->first) : std::nullopt});
}

// In the order of ComponentKind.
constexpr std::array kRegisters{register_as<Algorithm>, register_as<PathAlgorithm>,
                                register_as<SwitchAlgorithm>, register_as<ReceiverAlgorithm>};

void check_name(const std::string& name) {
  if (!is_fit_name(name))
    throw InputError(
        fmt::format("\"{}\" cannot name an algorithm; use small letters, digits and hyphens", name));
}

void check(const Registration& fresh) {
  if (fresh.interface_version != kInterfaceVersion) {
    throw InputError(
        fmt::format("it was built for plugin interface {}, and this Sluice has {}; build it again with this "
                    "one's headers",
                    fresh.interface_version, kInterfaceVersion));
  }
  check_name(fresh.name);
  if (fresh.namesake)
    throw InputError(fmt::format("there is already an algorithm called \"{}\"", *fresh.namesake));
}

}  // namespace

void load_plugin(const std::string& path) try {
  // With a bare name, dlopen() would search the system's folders.
  const std::string file = std::filesystem::absolute(path);
  const std::size_t known = registrations().size();
  const void* const library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it by thread
    throw InputError(cause + (cause.find("undefined symbol") != std::string::npos
                                  ? "; it may be for another version of Sluice"
                                  : ""));
  }
  // A library registers only when it is first loaded.
  static std::map<const void*, std::vector<Registration>> by_library;
  const std::span<const Registration> fresh = std::span(registrations()).subspan(known);
  const std::vector<Registration>& own =
      by_library.try_emplace(library, fresh.begin(), fresh.end()).first->second;
  if (own.empty()) throw InputError("it registers no algorithm; see register_algorithm() in cc/registry.hpp");
  std::ranges::for_each(own, check);
} catch (const InputError& error) {
  throw InputError(fmt::format("--plugin {}: {}", path, error.what()));
}

void add_algorithm(ComponentKind kind, const std::string& name, const MakeComponent& make) {
  check_name(name);
  kRegisters[static_cast<std::size_t>(kind)](kInterfaceVersion, name, make);
  check(registrations().back());
}

std::vector<std::string> algorithm_names() { return Registry<ComponentMaker<Algorithm>>::names(); }
std::vector<std::string> path_algorithm_names() { return Registry<ComponentMaker<PathAlgorithm>>::names(); }
std::vector<std::string> switch_algorithm_names() {
  return Registry<ComponentMaker<SwitchAlgorithm>>::names();
}
std::vector<std::string> receiver_algorithm_names() {
  return Registry<ComponentMaker<ReceiverAlgorithm>>::names();
}

std::unique_ptr<ReceiverAlgorithm> make_receiver_algorithm(std::string_view name) {
  return ComponentMaker<ReceiverAlgorithm>::make_named(name);
}
std::unique_ptr<Algorithm> make_algorithm(std::string_view name) {
  return ComponentMaker<Algorithm>::make_named(name);
}
std::unique_ptr<PathAlgorithm> make_path_algorithm(std::string_view name) {
  return ComponentMaker<PathAlgorithm>::make_named(name);
}
std::unique_ptr<SwitchAlgorithm> make_switch_algorithm(std::string_view name) {
  return ComponentMaker<SwitchAlgorithm>::make_named(name);
}

}  // namespace sluice

void sluice_register(int interface_version, int kind, const char* name, void* (*make)()) noexcept {
  // A later version may have more kinds, and load_plugin() then refuses its plugin.
  const std::size_t known = std::min(static_cast<std::size_t>(kind), sluice::kRegisters.size() - 1);
  sluice::kRegisters[known](interface_version, name, [make] {
    return std::unique_ptr<sluice::Component>(static_cast<sluice::Component*>(make()));
  });
}

#include "cc/registry.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "core/error.hpp"
#include "core/spelling.hpp"

namespace sluice {
namespace {

struct Registration {
  int interface_version;
  ComponentKind kind;
  std::string name;
  void* (*make)();
};

std::vector<Registration>& registrations() {
  static std::vector<Registration> all;
  return all;
}

std::vector<std::string> names_of(ComponentKind kind) {
  std::vector<std::string> names;
  for (const Registration& each : registrations()) {
    if (each.kind == kind) names.push_back(each.name);
  }
  std::ranges::sort(names);
  return names;
}

template <class Type>
std::unique_ptr<Type> make(ComponentKind kind, std::string_view name) {
  for (const Registration& each : registrations()) {
    if (each.kind == kind && each.name == name)
      return std::unique_ptr<Type>(static_cast<Type*>(static_cast<Component*>(each.make())));
  }
  throw std::out_of_range(fmt::format("no algorithm is called {}", name));
}

void check(const Registration& fresh, std::span<const Registration> earlier) {
  if (fresh.interface_version != kInterfaceVersion) {
    throw InputError(
        fmt::format("it was built for plugin interface {}, and this Sluice has {}; build it again with this "
                    "one's headers",
                    fresh.interface_version, kInterfaceVersion));
  }
  if (fresh.name.empty() || fresh.name == "auto" ||
      fresh.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos)
    throw InputError(
        fmt::format("\"{}\" cannot name an algorithm; use small letters, digits and hyphens", fresh.name));
  for (const Registration& other : earlier) {
    if (other.kind == fresh.kind && same_name(other.name, fresh.name))
      throw InputError(fmt::format("there is already an algorithm called \"{}\"", other.name));
  }
}

}  // namespace

void load_plugin(const std::string& path) try {
  // With a bare name, dlopen() would search the system's folders.
  const std::string file = std::filesystem::absolute(path);
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) return;
  const std::size_t known = registrations().size();
  if (dlopen(file.c_str(), RTLD_NOW) == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it by thread
    throw InputError(cause + (cause.find("undefined symbol") != std::string::npos
                                  ? "; it may be for another version of Sluice"
                                  : ""));
  }
  const std::span<const Registration> all = registrations();
  if (all.size() == known)
    throw InputError("it registers no algorithm; see register_algorithm() in cc/registry.hpp");
  for (std::size_t index = known; index < all.size(); ++index) check(all[index], all.first(index));
} catch (const InputError& error) {
  throw InputError(fmt::format("--plugin {}: {}", path, error.what()));
}

std::vector<std::string> algorithm_names() { return names_of(ComponentKind::kController); }
std::vector<std::string> path_algorithm_names() { return names_of(ComponentKind::kPathChooser); }

std::unique_ptr<Algorithm> make_algorithm(std::string_view name) {
  return make<Algorithm>(ComponentKind::kController, name);
}
std::unique_ptr<PathAlgorithm> make_path_algorithm(std::string_view name) {
  return make<PathAlgorithm>(ComponentKind::kPathChooser, name);
}

}  // namespace sluice

void sluice_register(int interface_version, int kind, const char* name, void* (*make)()) noexcept {
  sluice::registrations().push_back(
      {interface_version, static_cast<sluice::ComponentKind>(kind), name, make});
}

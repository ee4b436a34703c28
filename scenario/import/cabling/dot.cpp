// Graphviz, as Cumulus's Prescriptive Topology Manager and NVIDIA Air read it: "leaf0":"swp1" --
// "host0":"eth1".
#include <fmt/format.h>
#include <graphviz/cgraph.h>

#include <memory>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/setting_kinds.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/cabling/cabling.hpp"

namespace sluice {
namespace {

using DotAttributes = std::map<std::string, std::string>;

/// Those that it has a value for, and that are not among `used`, are reported.
DotAttributes attributes_of(Agraph_t* graph, void* object, std::initializer_list<std::string_view> used,
                            ImportReport& report) {
  DotAttributes attributes;
  const int kind = AGTYPE(object) == AGNODE ? AGNODE : AGEDGE;
  for (Agsym_t* symbol = agnxtattr(graph, kind, nullptr); symbol != nullptr;
       symbol = agnxtattr(graph, kind, symbol)) {
    const std::string_view value = agxget(object, symbol);
    if (value.empty()) continue;
    attributes[symbol->name] = value;
    if (!is_among(symbol->name, used)) report.unused("attributes", symbol->name, {});
  }
  return attributes;
}

Cabling::Role role_in(DotAttributes attributes) {
  const std::string function = lower_case(attributes["function"]);
  if (function.starts_with("oob") || function == "fake") return Cabling::Role::kOutside;
  if (is_among(function, {"host", "server"})) return Cabling::Role::kHost;
  if (is_among(function, {"leaf", "spine", "superspine", "tor", "exit", "border", "internet", "switch"}))
    return Cabling::Role::kSwitch;
  return Cabling::Role::kUnknown;
}

std::optional<Rate> rate_in(const DotAttributes& attributes, ImportReport& report,
                            const ImportReport::Place& place) {
  for (const char* const key : {"speed", "rate", "bandwidth"}) {
    if (!attributes.contains(key)) continue;
    if (!number_in(attributes.at(key)))
      return placing_errors(place, [&] { return kind::BitRate{}.parse({attributes.at(key)}); });
    report.skipped("rates without a unit", place);
  }
  return std::nullopt;
}

}  // namespace

void read_dot(const CablingFile& file, Cabling& cabling) {
  const std::string& path = file.path;
  agseterr(AGMAX);  // it keeps its messages, and prints none
  agreadline(1);
  const std::unique_ptr<Agraph_t, int (*)(Agraph_t*)> owner(agmemread(file.text.c_str()), agclose);
  Agraph_t* const graph = owner.get();
  if (graph == nullptr) {
    const std::unique_ptr<char, void (*)(void*)> message(aglasterr(), std::free);
    throw InputError(fmt::format("{}: Graphviz cannot read it: {}", path,
                                 excerpt(trim(message ? message.get() : "there is no graph"))));
  }
  if (agisstrict(graph) != 0)
    cabling.report.assume("two devices have one cable between them, as a strict graph allows no more");
  for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
    const std::size_t device = cabling.device(agnameof(node));
    cabling.devices[device].role = role_in(attributes_of(graph, node, {"function"}, cabling.report));
    for (Agedge_t* edge = agfstout(graph, node); edge != nullptr; edge = agnxtout(graph, edge)) {
      DotAttributes attributes =
          attributes_of(graph, edge, {"tailport", "headport", "speed", "rate", "bandwidth"}, cabling.report);
      const auto place = [&] {
        return fmt::format("{}: {} to {}", path, excerpt(agnameof(node)), excerpt(agnameof(aghead(edge))));
      };
      cabling.connect({device, attributes["tailport"]},
                      {cabling.device(agnameof(aghead(edge))), attributes["headport"]},
                      rate_in(attributes, cabling.report, place), place);
    }
  }
}

}  // namespace sluice

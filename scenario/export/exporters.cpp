#include "scenario/export/subjects.hpp"

namespace sluice {
namespace {

struct ExportSyntax {
  std::string_view kind;
  void (*write)(const ExportRequest&, Sheet&);
  std::string_view comment;
};

constexpr std::array<ExportSyntax, 9> kExportSyntaxes{{{"sonic", write_sonic, ""},
                                                       {"cumulus", write_cumulus, "#"},
                                                       {"eos", write_eos, "!"},
                                                       {"nxos", write_nxos, "!"},
                                                       {"junos", write_junos, "#"},
                                                       {"nvidia-nic", write_nvidia_nic, "#"},
                                                       {"dcb", write_dcb, "#"},
                                                       {"nccl", write_nccl, "#"},
                                                       {"ansible", write_ansible, "#"}}};

}  // namespace

std::vector<std::string> export_kinds() {
  std::vector<std::string> kinds;
  kinds.reserve(kExportSyntaxes.size());
  for (const ExportSyntax& syntax : kExportSyntaxes) kinds.emplace_back(syntax.kind);
  return kinds;
}

Export export_as(const std::string& kind, const ExportRequest& request) {
  const ExportSyntax& syntax = *std::ranges::find(kExportSyntaxes, kind, &ExportSyntax::kind);
  Sheet sheet;
  sheet.note("this text has not been tried on a device; read it before you apply it");
  syntax.write(request, sheet);
  return sheet.finish(syntax.comment);
}

}  // namespace sluice

analysis_sources += files(
  'advice.cpp',
  'balancing_advice.cpp',
  'evidence.cpp',
  'findings.cpp',
  'incast_findings.cpp',
  'link_findings.cpp',
  'loss_findings.cpp',
  'pause_findings.cpp',
  'sender_findings.cpp',
  'traced_flows.cpp',
)

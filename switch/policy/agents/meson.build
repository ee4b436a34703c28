policy_sources += files(
  'bridge.cpp',
  'injector.cpp',
  'lldp_agent.cpp',
  'scripted_faults.cpp',
  'watchdog.cpp',
)

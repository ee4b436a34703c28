policy_sources += files(
  'bridge.cpp',
  'scripted_faults.cpp',
  'watchdog.cpp',
)

policy_sources += files(
  'algorithm_choice.cpp',
  'buffer_plan.cpp',
  'dcbx.cpp',
  'ecn.cpp',
  'policies.cpp',
  'red.cpp',
  'switch_settings.cpp',
  'watchdog_settings.cpp',
)
subdir('agents')
subdir('balancers')

node_sources += files(
  'admit.cpp',
  'batches.cpp',
  'counting.cpp',
  'events.cpp',
  'filter.cpp',
  'hosted_logic.cpp',
  'light_load.cpp',
  'link_control.cpp',
  'lookup.cpp',
  'reducer.cpp',
  'services.cpp',
  'switch.cpp',
  'transmit.cpp',
)
subdir('routing')

policy_sources = []
subdir('policy')

policy_library = static_library('policy', policy_sources, dependencies: [boost, fmt], kwargs: hot)

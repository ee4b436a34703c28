node_sources += files('host.cpp', 'relay.cpp', 'server.cpp')

workload_sources = []
verbs_sources = []
subdir('nic')
subdir('setup')
subdir('streams')
subdir('workload')
subdir('lowering')
subdir('verbs')

workload_library = static_library(
  'workload',
  workload_sources,
  dependencies: [boost, fmt, json, pugixml],
  kwargs: warm,
)
verbs_library = static_library('verbs', verbs_sources, dependencies: [boost, fmt, verbs], kwargs: warm)

workload_sources += files(
  'collective_pattern.cpp',
  'flow_list.cpp',
  'flows.cpp',
  'perftest.cpp',
  'poisson.cpp',
  'poisson_incast.cpp',
  'stream.cpp',
  'training.cpp',
)

engine_sources = files('deadlock.cpp', 'engine.cpp', 'run_monitor.cpp')
rendezvous_sources = []
subdir('packet')
subdir('flow')
subdir('live')
subdir('verbs')
subdir('rendezvous')

engine_library = static_library(
  'engine',
  engine_sources,
  dependencies: [boost, dpdk, fmt, json, mpi, threads, verbs],
  kwargs: warm,
)
rendezvous_library = static_library(
  'rendezvous',
  rendezvous_sources,
  dependencies: [boost, fmt, json, threads],
  kwargs: cold,
)

testbed_sources = files('advice_trials.cpp')
subdir('control')
subdir('search')

testbed_library = static_library(
  'testbed',
  testbed_sources,
  dependencies: [boost, dpdk, fmt, json, nlopt, threads],
  kwargs: cold,
)

testbed_sources = files(
  'advice_trials.cpp',
  'result_files.cpp',
  'run.cpp',
  'running_settings.cpp',
  'side_runs.cpp',
  'stepped_run.cpp',
)
subdir('control')
subdir('search')
subdir('tester')

testbed_library = static_library(
  'testbed',
  testbed_sources,
  dependencies: [boost, boost_filesystem, dpdk, fmt, json, nlopt, threads],
  kwargs: cold,
)

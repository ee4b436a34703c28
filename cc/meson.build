cc_sources = files(
  'cnp_source.cpp',
  'dcqcn.cpp',
  'dctcp.cpp',
  'hpcc.cpp',
  'none.cpp',
  'nscc.cpp',
  'paths_mrc.cpp',
  'paths_reps.cpp',
  'paths_single.cpp',
  'paths_spray.cpp',
  'powertcp.cpp',
  'registry.cpp',
  'swift.cpp',
  'switch/abm.cpp',
  'switch/conga.cpp',
  'switch/conweave.cpp',
  'switch/drill.cpp',
  'switch/weighted.cpp',
  'timely.cpp',
)

cc_library = static_library('cc', cc_sources, dependencies: [dependency('dl'), fmt], kwargs: hot)

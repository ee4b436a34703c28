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
  'registry.cpp',
  'swift.cpp',
  'timely.cpp',
)

cc_library = static_library('cc', cc_sources, dependencies: [dependency('dl'), fmt], kwargs: hot)

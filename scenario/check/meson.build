scenario_sources += files(
  'buffers.cpp',
  'classes.cpp',
  'dependencies.cpp',
  'hazards.cpp',
  'inspection.cpp',
)

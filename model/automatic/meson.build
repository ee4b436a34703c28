model_sources += files(
  'automatic_values.cpp',
  'expected_load.cpp',
  'queue_waits.cpp',
  'slowed_paths.cpp',
)

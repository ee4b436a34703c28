core_sources = files(
  'import_report.cpp',
  'quantity.cpp',
  'setting_kinds.cpp',
  'spelling.cpp',
  'text_file.cpp',
  'value.cpp',
)

core_library = static_library('core', core_sources, dependencies: [fmt, lzma], kwargs: hot)

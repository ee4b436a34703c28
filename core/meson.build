core_sources = files(
  'quantity.cpp',
  'setting_kinds.cpp',
  'spelling.cpp',
  'text_file.cpp',
  'value.cpp',
)

core_library = static_library('core', core_sources, dependencies: fmt, kwargs: hot)

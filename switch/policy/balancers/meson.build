policy_sources += files(
  'adaptive.cpp',
  'ecmp.cpp',
  'flowlet.cpp',
  'spray.cpp',
)

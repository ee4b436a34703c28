engine_sources += files(
  'elastic_buffer.cpp',
  'live_clock.cpp',
  'live_edge.cpp',
  'live_engine.cpp',
  'live_lcore.cpp',
  'ring_cable.cpp',
)
subdir('ports')

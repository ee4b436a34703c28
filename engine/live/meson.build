engine_sources += files(
  'cable_pauses.cpp',
  'device_edge.cpp',
  'elastic_buffer.cpp',
  'live_clock.cpp',
  'live_edge.cpp',
  'live_engine.cpp',
  'live_lcore.cpp',
  'ring_cable.cpp',
  'ring_edge.cpp',
)
subdir('ports')

node_sources += files(
  'credits.cpp',
  'egress_port.cpp',
  'frame_pool.cpp',
  'icrc.cpp',
  'inbox.cpp',
  'roce_builder.cpp',
  'zero_payload_icrc.cpp',
  'zeroed_frames.cpp',
)

wire_sources = []
subdir('format')
subdir('port')

wire_library = static_library('wire', wire_sources, dependencies: [boost, fmt, json], kwargs: hot)

testbed_sources += files(
  'control_server.cpp',
  'control_socket.cpp',
  'controls.cpp',
  'counter_reader.cpp',
  'injection.cpp',
  'lldp_watch.cpp',
  'protocol.cpp',
  'running_capture.cpp',
)

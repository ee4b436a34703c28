testbed_sources += files('control_server.cpp', 'controls.cpp', 'protocol.cpp', 'sockets.cpp')

testbed_sources += files('control_server.cpp', 'control_socket.cpp', 'controls.cpp', 'protocol.cpp')

flow_sources += files('congestion.cpp', 'max_min.cpp', 'measurements.cpp', 'network.cpp', 'ports.cpp')

wire_sources += files('mrc.cpp', 'neighbours.cpp', 'pfc.cpp', 'roce_route.cpp')

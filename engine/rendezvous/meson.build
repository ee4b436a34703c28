rendezvous_sources += files('hub.cpp', 'rendezvous.cpp')

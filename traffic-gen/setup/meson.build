workload_sources += files('nic_settings.cpp', 'timers.cpp')

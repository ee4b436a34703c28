flow_sources += files('pace.cpp', 'stopwatch.cpp', 'trials.cpp')

cli_sources += files('cluster_fit.cpp', 'curves.cpp', 'perftest_comparison.cpp', 'shortfalls.cpp', 'size_sweep.cpp')

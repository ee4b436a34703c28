engine_sources += files('eal.cpp', 'worker_pool.cpp', 'workers.cpp')

engine_sources += files(
  'eal.cpp',
  'fabric.cpp',
  'inbox.cpp',
  'link_capture.cpp',
  'mpi_peers.cpp',
  'parallel_loop.cpp',
  'replay.cpp',
  'sharding.cpp',
  'virtual_clock.cpp',
  'window_loop.cpp',
  'worker_pool.cpp',
  'workers.cpp',
)

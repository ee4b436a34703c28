verbs_sources += files(
  'connection_manager.cpp',
  'queue_pairs.cpp',
  'rdma_device.cpp',
  'staged_channel.cpp',
  'verbs_ends.cpp',
  'verbs_host.cpp',
)

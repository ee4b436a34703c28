verbs_sources += files('queue_pairs.cpp', 'rdma_device.cpp', 'staged_channel.cpp', 'verbs_host.cpp')

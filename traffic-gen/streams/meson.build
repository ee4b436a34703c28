node_sources += files('host_streams.cpp', 'stream_sink.cpp', 'stream_source.cpp')

node_sources += files(
  'go_back_n.cpp',
  'mrc_requester.cpp',
  'mrc_responder.cpp',
  'nic.cpp',
  'out_of_order.cpp',
  'pacer.cpp',
  'paths.cpp',
  'rc_requester.cpp',
  'read_sink.cpp',
  'read_source.cpp',
  'receive_buffer.cpp',
  'requester.cpp',
)

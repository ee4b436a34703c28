wire_sources += files(
  'icmp.cpp',
  'ip_address.cpp',
  'lldp.cpp',
  'lldp_text.cpp',
  'mrc.cpp',
  'neighbours.cpp',
  'pfc.cpp',
  'roce_route.cpp',
)

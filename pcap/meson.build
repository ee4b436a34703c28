pcap_sources = files(
  'capture_file.cpp',
  'dissection.cpp',
  'recorder.cpp',
  'statistics.cpp',
  'statistics_text.cpp',
)

pcap_library = static_library(
  'pcap',
  pcap_sources,
  dependencies: [boost, dpdk, fmt, json, pcap, threads],
  kwargs: warm,
)

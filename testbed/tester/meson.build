# The benches' poll loops and their nodes.
tester_loop_library = static_library(
  'tester-loop',
  files('bench/device_bench.cpp', 'bench/virtual_bench.cpp', 'nic/interposer.cpp', 'switch/tester_port.cpp'),
  dependencies: [boost, dpdk, fmt],
  kwargs: warm,
)

tester_library = static_library(
  'tester',
  files(
    'device_model.cpp',
    'nic/congestion_tests.cpp',
    'nic/nic_tester.cpp',
    'nic/transport_tests.cpp',
    'report/test_report.cpp',
    'switch/ecn_tests.cpp',
    'switch/hold.cpp',
    'switch/lossless_buffer.cpp',
    'switch/marking_samples.cpp',
    'switch/overload.cpp',
    'switch/pfc_tests.cpp',
    'switch/rfc2544.cpp',
    'switch/rfc8239.cpp',
    'switch/survey.cpp',
    'switch/switch_tester.cpp',
    'switch/throughput.cpp',
    'switch/watchdog_tests.cpp',
    'test_plan.cpp',
  ),
  dependencies: [boost, dpdk, fmt, json, pugixml],
  kwargs: cold,
)

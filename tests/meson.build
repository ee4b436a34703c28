fuzz_targets = files(
  'fuzz/files.cpp',
  'fuzz/frames.cpp',
  'fuzz/harness.cpp',
  'fuzz/messages.cpp',
  'fuzz/neighbours.cpp',
  'fuzz/readers.cpp',
  'fuzz/words.cpp',
)

executable(
  'sluice-tests',
  fuzz_targets,
  'cc/algorithms_test.cpp',
  'cc/controllers_test.cpp',
  'cc/credits_and_tags_test.cpp',
  'cc/dcqcn_test.cpp',
  'cc/paths_test.cpp',
  'cc/switch_algorithms_test.cpp',
  'core/core_test.cpp',
  'core/registry_test.cpp',
  'engine/diagnosis_test.cpp',
  'engine/elastic_buffer_test.cpp',
  'engine/fabric_test.cpp',
  'engine/flow_test.cpp',
  'engine/live_test.cpp',
  'engine/lossless_test.cpp',
  'engine/repair_test.cpp',
  'fuzz/corpus_test.cpp',
  'model/ideal_test.cpp',
  'scenario/check_test.cpp',
  'support/everyday_scenario.cpp',
  'support/main.cpp',
  'support/random_scenario.cpp',
  'support/runs.cpp',
  'switch/instruments_test.cpp',
  'switch/lldp_agent_test.cpp',
  'switch/router_test.cpp',
  'switch/switch_test.cpp',
  'testbed/invariants_test.cpp',
  'testbed/properties_test.cpp',
  'testbed/run_test.cpp',
  'testbed/search_test.cpp',
  'traffic-gen/collectives_test.cpp',
  'traffic-gen/jobs_test.cpp',
  'traffic-gen/lowering_test.cpp',
  'traffic-gen/mrc_test.cpp',
  'traffic-gen/nic_test.cpp',
  'traffic-gen/send_order_test.cpp',
  'traffic-gen/streams_test.cpp',
  'traffic-gen/verbs_test.cpp',
  'traffic-gen/workload_test.cpp',
  'wire/frames_test.cpp',
  'wire/lldp_test.cpp',
  'wire/tshark_test.cpp',
  'wire/zero_payload_icrc_test.cpp',
  dependencies: [sluice_library, dependency('gmock'), dependency('libpcap')],
  # Tests name only the fields that matter to them, and are not worth optimising.
  cpp_args: ['-Wno-missing-field-initializers'],
  override_options: ['optimization=0'],
  cpp_pch: 'pch/tests.hpp',
  build_by_default: false,
)

shared_module(
  'test-nic',
  'ports/test_nic/nic.cpp',
  'ports/test_nic/preload.cpp',
  include_directories: root,
  dependencies: [dpdk, fmt],
  override_options: ['optimization=2', 'b_sanitize=none'],
  build_by_default: false,
)

shared_module(
  'zero-copy-nic',
  'bench/zero_copy_nic.cpp',
  '../wire/format/roce_route.cpp',
  '../wire/icrc.cpp',
  include_directories: root,
  dependencies: [boost, dpdk, isal],
  build_by_default: false,
)

executable(
  'instruments',
  'bench/far_end.cpp',
  'bench/instruments.cpp',
  'bench/stepped_switch.cpp',
  dependencies: [sluice_library],
  build_by_default: false,
)

# For scripts/compare_builds.py. The generators draw from the registered algorithms.
executable(
  'write-scenarios',
  'support/everyday_scenario.cpp',
  'support/random_scenario.cpp',
  'support/write_scenarios.cpp',
  include_directories: root,
  link_whole: [cc_library, policy_library],
  link_with: [wire_library, core_library],
  dependencies: [fmt],
  override_options: ['optimization=0'],
  build_by_default: false,
)

# For scripts/fuzz, which builds with Clang.
executable(
  'sluice-fuzz',
  fuzz_targets,
  'fuzz/main.cpp',
  'support/runs.cpp',
  dependencies: [sluice_library],
  link_args: ['-fsanitize=fuzzer'],
  build_by_default: false,
)

project(
  'sluice',
  'cpp',
  version: '1.0.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'warning_level=2',
    'b_staticpic=false',
    'pkgconfig.relocatable=true',
    'unity=on',
    'unity_size=100',
  ],
)

compiler = meson.get_compiler('cpp')
add_project_arguments(
  # A fused multiply-add rounds differently, and results must not depend on the machine.
  '-ffp-contract=off',
  '-Wshadow',
  '-Wconversion',
  '-Wnon-virtual-dtor',
  '-DSLUICE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)
# Without it, x86 prefetches only for reading. Processors that lack the instruction ignore it.
add_project_arguments(compiler.get_supported_arguments('-mprfchw'), language: 'cpp')
# GCC would do a scalar min or max in vector registers, and the moves there and back cost more than they save.
add_project_arguments(compiler.get_supported_arguments('-mno-stv'), language: 'cpp')
if compiler.get_id() == 'gcc' and compiler.version().version_compare('< 13')
  # At -O3, GCC 12 reports these inside std::string (its bug 105651) and inside fmt 9, for correct code.
  # The last is for every std::variant that holds a string or a vector.
  add_project_arguments('-Wno-restrict', '-Wno-stringop-overflow', '-Wno-maybe-uninitialized', language: 'cpp')
endif

root = include_directories('.')
fmt = dependency('fmt')
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
isal = dependency('libisal')
boost = dependency('boost')
json = dependency('nlohmann_json')
toml = dependency('tomlplusplus')
verbs = dependency('libibverbs', include_type: 'system')
threads = dependency('threads')
pcap = dependency('libpcap', include_type: 'system')
lzma = dependency('liblzma')
nlopt = dependency('nlopt')
mpi = dependency('ompi-c', include_type: 'system', required: get_option('mpi'))
if mpi.found()
  mpi = declare_dependency(dependencies: mpi, compile_args: '-DSLUICE_WITH_MPI')
endif
foreach header : ['protozero/pbf_reader.hpp', 'tsl/robin_map.h']
  compiler.has_header(header, required: true)
endforeach

# These two know nothing of DPDK, and building them without it keeps that so.
algorithms = static_library(
  'algorithms',
  'cc/dcqcn.cpp',
  'cc/dctcp.cpp',
  'cc/hpcc.cpp',
  'cc/none.cpp',
  'cc/nscc.cpp',
  'cc/paths_mrc.cpp',
  'cc/paths_reps.cpp',
  'cc/paths_single.cpp',
  'cc/paths_spray.cpp',
  'cc/registry.cpp',
  'cc/swift.cpp',
  'cc/timely.cpp',
  'core/quantity.cpp',
  'core/setting_kinds.cpp',
  'core/spelling.cpp',
  'core/text_file.cpp',
  'core/value.cpp',
  dependencies: [dependency('dl'), fmt],
)

embed = [find_program('python3'), files('scripts/embed.py'), '@OUTPUT@', '@INPUT@']
subdir('lessons')

dygraphs = get_option('dygraphs')
page_assets = custom_target(
  input: [
    dygraphs / 'dygraph.min.css',
    dygraphs / 'dygraph.min.js',
    'testbed/report/page/report.css',
    'testbed/report/page/drawing.js',
    'testbed/report/page/charts.js',
    'testbed/report/page/report.js',
  ],
  output: 'page_assets.cpp',
  command: embed,
)

# Each library is compiled as one piece, since most of the time goes on headers. That also lets the packet path
# inline what it calls, without link-time optimisation.
is_release = get_option('optimization') == '3'
less_optimised = is_release ? ['optimization=2'] : []
least_optimised = is_release ? ['optimization=1'] : []
libraries = [boost, dpdk, fmt, isal, json, lzma, pcap, threads, toml, verbs]

nodes = static_library(
  'nodes',
  'switch/buffer_plan.cpp',
  'switch/ecn.cpp',
  'switch/switch.cpp',
  'switch/switch_settings.cpp',
  'switch/watchdog.cpp',
  'traffic-gen/host.cpp',
  'traffic-gen/nic/go_back_n.cpp',
  'traffic-gen/nic/mrc_requester.cpp',
  'traffic-gen/nic/mrc_responder.cpp',
  'traffic-gen/nic/nic.cpp',
  'traffic-gen/nic/nic_settings.cpp',
  'traffic-gen/nic/out_of_order.cpp',
  'traffic-gen/nic/pacer.cpp',
  'traffic-gen/nic/paths.cpp',
  'traffic-gen/nic/rc_requester.cpp',
  'traffic-gen/nic/receive_buffer.cpp',
  'traffic-gen/nic/requester.cpp',
  'traffic-gen/nic/timers.cpp',
  'traffic-gen/server_link.cpp',
  'wire/credits.cpp',
  'wire/egress_port.cpp',
  'wire/frame_pool.cpp',
  'wire/icrc.cpp',
  'wire/mrc.cpp',
  'wire/neighbours.cpp',
  'wire/pfc.cpp',
  'wire/roce_builder.cpp',
  'wire/scheduler_settings.cpp',
  'wire/zero_payload_icrc.cpp',
  'wire/zeroed_frames.cpp',
  dependencies: libraries,
)

clocks = static_library(
  'clocks',
  'pcap/capture_file.cpp',
  'pcap/dissection.cpp',
  'pcap/recorder.cpp',
  'pcap/statistics.cpp',
  'pcap/statistics_text.cpp',
  'testbed/bench/bench.cpp',
  'testbed/bench/device.cpp',
  'testbed/bench/device_pools.cpp',
  'testbed/bench/device_port.cpp',
  'testbed/bench/device_spec.cpp',
  'testbed/bench/diagnosis.cpp',
  'testbed/bench/fault_guard.cpp',
  'testbed/bench/loop_check.cpp',
  'testbed/bench/port_replay.cpp',
  'testbed/fabric/automatic_values.cpp',
  'testbed/fabric/best_links.cpp',
  'testbed/fabric/crew.cpp',
  'testbed/fabric/deadlock.cpp',
  'testbed/fabric/divided_loop.cpp',
  'testbed/fabric/division.cpp',
  'testbed/fabric/eal.cpp',
  'testbed/fabric/expected_load.cpp',
  'testbed/fabric/fabric.cpp',
  'testbed/fabric/inbox.cpp',
  'testbed/fabric/intake.cpp',
  'testbed/fabric/link_capture.cpp',
  'testbed/fabric/link_event.cpp',
  'testbed/fabric/live_clock.cpp',
  'testbed/fabric/live_edge.cpp',
  'testbed/fabric/live_lcore.cpp',
  'testbed/fabric/live_timing.cpp',
  'testbed/fabric/message_time.cpp',
  'testbed/fabric/partitions.cpp',
  'testbed/fabric/path_model.cpp',
  'testbed/fabric/path_stages.cpp',
  'testbed/fabric/port_settings.cpp',
  'testbed/fabric/queue_waits.cpp',
  'testbed/fabric/referee.cpp',
  'testbed/fabric/replay.cpp',
  'testbed/fabric/ring_cable.cpp',
  'testbed/fabric/routes.cpp',
  'testbed/fabric/slowed_paths.cpp',
  'testbed/fabric/topology.cpp',
  'testbed/fabric/topology_settings.cpp',
  'testbed/fabric/virtual_clock.cpp',
  'testbed/fabric/workers.cpp',
  'testbed/fabric/window_loop.cpp',
  dependencies: libraries,
  override_options: less_optimised,
)

workloads = static_library(
  'workloads',
  'traffic-gen/verbs/queue_pairs.cpp',
  'traffic-gen/verbs/rdma_device.cpp',
  'traffic-gen/verbs/staged_channel.cpp',
  'traffic-gen/verbs/verbs_host.cpp',
  'traffic-gen/workload/arrivals.cpp',
  'traffic-gen/workload/collective_pattern.cpp',
  'traffic-gen/workload/collectives/chain.cpp',
  'traffic-gen/workload/collectives/collective.cpp',
  'traffic-gen/workload/collectives/collective_forecast.cpp',
  'traffic-gen/workload/collectives/double_tree.cpp',
  'traffic-gen/workload/collectives/exchange.cpp',
  'traffic-gen/workload/collectives/halving_doubling.cpp',
  'traffic-gen/workload/collectives/ring.cpp',
  'traffic-gen/workload/flow_list.cpp',
  'traffic-gen/workload/flows.cpp',
  'traffic-gen/workload/forecast.cpp',
  'traffic-gen/workload/host_list.cpp',
  'traffic-gen/workload/pattern.cpp',
  'traffic-gen/workload/payload.cpp',
  'traffic-gen/workload/poisson.cpp',
  'traffic-gen/workload/program.cpp',
  'traffic-gen/workload/program_builder.cpp',
  'traffic-gen/workload/rank_record.cpp',
  'traffic-gen/workload/rank_runner.cpp',
  'traffic-gen/workload/rehearsal.cpp',
  'traffic-gen/workload/traces/chakra.cpp',
  'traffic-gen/workload/traces/chakra_file.cpp',
  'traffic-gen/workload/traces/flow_table.cpp',
  'traffic-gen/workload/traces/goal.cpp',
  'traffic-gen/workload/traces/nccl_lines.cpp',
  'traffic-gen/workload/traces/nccl_log.cpp',
  'traffic-gen/workload/traces/size_distribution.cpp',
  'traffic-gen/workload/traces/table_rows.cpp',
  'traffic-gen/workload/traces/trace.cpp',
  'traffic-gen/workload/training.cpp',
  'traffic-gen/workload/weights.cpp',
  dependencies: libraries,
  override_options: less_optimised,
)

analysis = static_library(
  'analysis',
  'testbed/check/buffers.cpp',
  'testbed/check/classes.cpp',
  'testbed/check/dependencies.cpp',
  'testbed/check/hazards.cpp',
  'testbed/check/inspection.cpp',
  'testbed/report/advice.cpp',
  'testbed/report/balancing_advice.cpp',
  'testbed/report/comparison_table.cpp',
  'testbed/report/csv_tables.cpp',
  'testbed/report/dynamics.cpp',
  'testbed/report/evidence.cpp',
  'testbed/report/expectations.cpp',
  'testbed/report/explanations.cpp',
  'testbed/report/figures.cpp',
  'testbed/report/findings.cpp',
  'testbed/report/html_report.cpp',
  'testbed/report/incast_findings.cpp',
  'testbed/report/job_results.cpp',
  'testbed/report/link_findings.cpp',
  'testbed/report/loss_findings.cpp',
  'testbed/report/output_folder.cpp',
  'testbed/report/pause_findings.cpp',
  'testbed/report/plot_data.cpp',
  'testbed/report/results.cpp',
  'testbed/report/sender_findings.cpp',
  'testbed/report/side_runs.cpp',
  'testbed/report/summary_json.cpp',
  'testbed/report/traced_flows.cpp',
  'testbed/report/unfinished_job.cpp',
  dependencies: libraries,
  override_options: least_optimised,
  sources: page_assets,
)

front_end = static_library(
  'front_end',
  'testbed/control/control_server.cpp',
  'testbed/control/controls.cpp',
  'testbed/control/protocol.cpp',
  'testbed/control/sockets.cpp',
  'testbed/import/config_db.cpp',
  'testbed/import/hpcc.cpp',
  'testbed/import/hpcc_files.cpp',
  'testbed/import/htsim.cpp',
  'testbed/import/htsim_topology.cpp',
  'testbed/import/nccl_tests_log.cpp',
  'testbed/import/scenario_draft.cpp',
  'testbed/import/sonic.cpp',
  'testbed/import/trace.cpp',
  'testbed/import/word_file.cpp',
  'testbed/ranks/hub.cpp',
  'testbed/ranks/meeting.cpp',
  'testbed/ranks/mpi_peers.cpp',
  'testbed/ranks/verbs_run.cpp',
  'testbed/scenario/advice_trials.cpp',
  'testbed/scenario/catalogue.cpp',
  'testbed/scenario/document.cpp',
  'testbed/scenario/feasibility.cpp',
  'testbed/scenario/input_files.cpp',
  'testbed/scenario/memory_estimate.cpp',
  'testbed/scenario/presets.cpp',
  'testbed/scenario/resolver.cpp',
  'testbed/scenario/scenario.cpp',
  'testbed/scenario/section.cpp',
  'testbed/scenario/toml_limits.cpp',
  'testbed/search/child_runs.cpp',
  'testbed/search/estimate.cpp',
  'testbed/search/grid.cpp',
  'testbed/search/point_store.cpp',
  'testbed/search/sweep_results.cpp',
  'testbed/search/tuner.cpp',
  'testbed/search/tuning_problem.cpp',
  dependencies: [libraries, mpi, nlopt],
  override_options: least_optimised,
)

sluice_library = declare_dependency(
  include_directories: root,
  link_with: [front_end, analysis, clocks, workloads, nodes],
  link_whole: algorithms, # nothing refers to an algorithm: it registers itself
  dependencies: libraries,
)

sluice = executable(
  'sluice',
  'testbed/cli/bench_commands.cpp',
  'testbed/cli/busbw.cpp',
  'testbed/cli/check.cpp',
  'testbed/cli/command_line.cpp',
  'testbed/cli/conform.cpp',
  'testbed/cli/ctl.cpp',
  'testbed/cli/doctor.cpp',
  'testbed/cli/gathering.cpp',
  'testbed/cli/import.cpp',
  'testbed/cli/interrupts.cpp',
  'testbed/cli/lesson.cpp',
  'testbed/cli/list.cpp',
  'testbed/cli/main.cpp',
  'testbed/cli/manual.cpp',
  'testbed/cli/pcap.cpp',
  'testbed/cli/progress_line.cpp',
  'testbed/cli/run.cpp',
  'testbed/cli/runner.cpp',
  'testbed/cli/scenario_command.cpp',
  'testbed/cli/sweep.cpp',
  'testbed/cli/top.cpp',
  'testbed/cli/tune.cpp',
  'testbed/cli/verbs.cpp',
  sources: built_in_lessons,
  dependencies: [sluice_library, dependency('CLI11'), dependency('spdlog')],
  link_args: ['-Wl,--dynamic-list=' + meson.project_source_root() / 'cc/plugin_symbols.list'],
  override_options: least_optimised,
  link_depends: ['cc/plugin_symbols.list'],
  install: true,
)

subdir('packaging')

if get_option('tests')
  subdir('tests')
endif

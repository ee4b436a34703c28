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
    'analysis/report/page/report.css',
    'analysis/report/page/drawing.js',
    'analysis/report/page/charts.js',
    'analysis/report/page/report.js',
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
  'switch/policy/buffer_plan.cpp',
  'switch/policy/ecn.cpp',
  'switch/switch.cpp',
  'switch/policy/switch_settings.cpp',
  'switch/watchdog.cpp',
  'traffic-gen/host.cpp',
  'traffic-gen/nic/go_back_n.cpp',
  'traffic-gen/nic/mrc_requester.cpp',
  'traffic-gen/nic/mrc_responder.cpp',
  'traffic-gen/nic/nic.cpp',
  'traffic-gen/setup/nic_settings.cpp',
  'traffic-gen/nic/out_of_order.cpp',
  'traffic-gen/nic/pacer.cpp',
  'traffic-gen/nic/paths.cpp',
  'traffic-gen/nic/rc_requester.cpp',
  'traffic-gen/nic/receive_buffer.cpp',
  'traffic-gen/nic/requester.cpp',
  'traffic-gen/setup/timers.cpp',
  'traffic-gen/server_link.cpp',
  'wire/credits.cpp',
  'wire/egress_port.cpp',
  'wire/frame_pool.cpp',
  'wire/icrc.cpp',
  'wire/format/mrc.cpp',
  'wire/format/neighbours.cpp',
  'wire/pfc.cpp',
  'wire/roce_builder.cpp',
  'wire/port/scheduler_settings.cpp',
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
  'engine/live/ports/port_set.cpp',
  'engine/live/ports/device.cpp',
  'engine/live/ports/device_pools.cpp',
  'engine/live/ports/device_port.cpp',
  'engine/live/ports/device_spec.cpp',
  'engine/live/ports/diagnosis.cpp',
  'engine/live/ports/fault_guard.cpp',
  'engine/live/ports/loop_check.cpp',
  'engine/live/ports/port_replay.cpp',
  'model/automatic/automatic_values.cpp',
  'model/ideal/best_links.cpp',
  'engine/packet/worker_pool.cpp',
  'engine/deadlock.cpp',
  'engine/packet/parallel_loop.cpp',
  'engine/packet/sharding.cpp',
  'engine/packet/eal.cpp',
  'model/automatic/expected_load.cpp',
  'engine/packet/fabric.cpp',
  'engine/packet/inbox.cpp',
  'engine/live/elastic_buffer.cpp',
  'engine/packet/link_capture.cpp',
  'model/link_event.cpp',
  'engine/live/live_clock.cpp',
  'engine/live/live_edge.cpp',
  'engine/live/live_lcore.cpp',
  'model/live_timing.cpp',
  'model/ideal/message_time.cpp',
  'model/partitions.cpp',
  'model/ideal/path_model.cpp',
  'model/path_stages.cpp',
  'model/port_settings.cpp',
  'model/automatic/queue_waits.cpp',
  'engine/run_monitor.cpp',
  'engine/packet/replay.cpp',
  'engine/live/ring_cable.cpp',
  'model/routes.cpp',
  'model/automatic/slowed_paths.cpp',
  'model/topology.cpp',
  'model/topology_settings.cpp',
  'engine/packet/virtual_clock.cpp',
  'engine/packet/workers.cpp',
  'engine/packet/window_loop.cpp',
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
  'traffic-gen/workload/patterns/collective_pattern.cpp',
  'traffic-gen/lowering/chain.cpp',
  'traffic-gen/lowering/collective.cpp',
  'traffic-gen/lowering/collective_forecast.cpp',
  'traffic-gen/lowering/double_tree.cpp',
  'traffic-gen/lowering/exchange.cpp',
  'traffic-gen/lowering/halving_doubling.cpp',
  'traffic-gen/lowering/ring.cpp',
  'traffic-gen/workload/patterns/flow_list.cpp',
  'traffic-gen/workload/patterns/flows.cpp',
  'traffic-gen/workload/forecast.cpp',
  'traffic-gen/workload/host_list.cpp',
  'traffic-gen/workload/pattern.cpp',
  'traffic-gen/workload/payload.cpp',
  'traffic-gen/workload/patterns/poisson.cpp',
  'traffic-gen/workload/program.cpp',
  'traffic-gen/workload/program_builder.cpp',
  'traffic-gen/workload/rank_record.cpp',
  'traffic-gen/workload/rank_runner.cpp',
  'traffic-gen/workload/dry_run.cpp',
  'traffic-gen/workload/traces/chakra.cpp',
  'traffic-gen/workload/traces/chakra_file.cpp',
  'traffic-gen/workload/traces/flow_table.cpp',
  'traffic-gen/workload/traces/goal.cpp',
  'traffic-gen/workload/traces/nccl_lines.cpp',
  'traffic-gen/workload/traces/nccl_log.cpp',
  'traffic-gen/workload/traces/size_distribution.cpp',
  'traffic-gen/workload/traces/table_rows.cpp',
  'traffic-gen/workload/traces/trace.cpp',
  'traffic-gen/workload/patterns/training.cpp',
  'traffic-gen/workload/weights.cpp',
  dependencies: libraries,
  override_options: less_optimised,
)

analysis = static_library(
  'analysis',
  'scenario/check/buffers.cpp',
  'scenario/check/classes.cpp',
  'scenario/check/dependencies.cpp',
  'scenario/check/hazards.cpp',
  'scenario/check/inspection.cpp',
  'analysis/findings/advice.cpp',
  'analysis/findings/balancing_advice.cpp',
  'analysis/report/comparison_table.cpp',
  'analysis/report/csv_tables.cpp',
  'analysis/dynamics.cpp',
  'analysis/findings/evidence.cpp',
  'analysis/expectations.cpp',
  'analysis/explanations.cpp',
  'analysis/figures.cpp',
  'analysis/findings/findings.cpp',
  'analysis/report/html_report.cpp',
  'analysis/findings/incast_findings.cpp',
  'analysis/job_results.cpp',
  'analysis/findings/link_findings.cpp',
  'analysis/findings/loss_findings.cpp',
  'analysis/report/output_folder.cpp',
  'analysis/findings/pause_findings.cpp',
  'analysis/plot_data.cpp',
  'analysis/results.cpp',
  'analysis/findings/sender_findings.cpp',
  'analysis/side_runs.cpp',
  'analysis/report/summary_json.cpp',
  'analysis/findings/traced_flows.cpp',
  'analysis/unfinished_job.cpp',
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
  'scenario/import/config_db.cpp',
  'scenario/import/hpcc.cpp',
  'scenario/import/hpcc_files.cpp',
  'scenario/import/htsim.cpp',
  'scenario/import/htsim_topology.cpp',
  'scenario/import/nccl_tests_log.cpp',
  'scenario/import/scenario_draft.cpp',
  'scenario/import/sonic.cpp',
  'scenario/import/trace.cpp',
  'scenario/import/word_file.cpp',
  'engine/rendezvous/hub.cpp',
  'engine/rendezvous/rendezvous.cpp',
  'engine/packet/mpi_peers.cpp',
  'engine/verbs/verbs_run.cpp',
  'testbed/advice_trials.cpp',
  'scenario/catalogue.cpp',
  'scenario/document.cpp',
  'scenario/feasibility.cpp',
  'scenario/input_files.cpp',
  'scenario/memory_estimate.cpp',
  'scenario/presets.cpp',
  'scenario/resolver.cpp',
  'scenario/scenario.cpp',
  'scenario/section.cpp',
  'scenario/toml_limits.cpp',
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
  'testbed/cli/commands/ports.cpp',
  'testbed/cli/commands/busbw.cpp',
  'testbed/cli/commands/check.cpp',
  'testbed/cli/command_line.cpp',
  'testbed/cli/commands/conform.cpp',
  'testbed/cli/commands/ctl.cpp',
  'testbed/cli/commands/doctor.cpp',
  'testbed/cli/gathering.cpp',
  'testbed/cli/commands/import.cpp',
  'testbed/cli/interrupts.cpp',
  'testbed/cli/commands/lesson.cpp',
  'testbed/cli/commands/list.cpp',
  'testbed/cli/main.cpp',
  'testbed/cli/manual.cpp',
  'testbed/cli/commands/pcap.cpp',
  'testbed/cli/progress_line.cpp',
  'testbed/cli/commands/run.cpp',
  'testbed/cli/runner.cpp',
  'testbed/cli/scenario_command.cpp',
  'testbed/cli/commands/sweep.cpp',
  'testbed/cli/commands/top.cpp',
  'testbed/cli/commands/tune.cpp',
  'testbed/cli/commands/verbs.cpp',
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

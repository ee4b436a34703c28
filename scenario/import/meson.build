scenario_sources += files(
  'config_db.cpp',
  'hpcc.cpp',
  'hpcc_files.cpp',
  'htsim.cpp',
  'htsim_topology.cpp',
  'nccl_tests_log.cpp',
  'scenario_draft.cpp',
  'sonic.cpp',
  'trace.cpp',
  'word_file.cpp',
)

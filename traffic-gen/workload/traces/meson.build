workload_sources += files(
  'chakra.cpp',
  'chakra_file.cpp',
  'flow_table.cpp',
  'goal.cpp',
  'nccl_lines.cpp',
  'nccl_log.cpp',
  'size_distribution.cpp',
  'table_rows.cpp',
  'trace.cpp',
)

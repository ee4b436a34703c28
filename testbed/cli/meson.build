cli_sources = files(
  'command_line.cpp',
  'gathering.cpp',
  'interrupts.cpp',
  'main.cpp',
  'manual.cpp',
  'progress_line.cpp',
  'runner.cpp',
  'scenario_command.cpp',
)
subdir('commands')

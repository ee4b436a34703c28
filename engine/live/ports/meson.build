engine_sources += files(
  'device.cpp',
  'device_losses.cpp',
  'device_pools.cpp',
  'device_port.cpp',
  'device_spec.cpp',
  'diagnosis.cpp',
  'fault_guard.cpp',
  'kernel_interface.cpp',
  'loop_check.cpp',
  'port_engine.cpp',
  'port_replay.cpp',
  'port_set.cpp',
)

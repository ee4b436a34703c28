node_sources += files('switch.cpp', 'watchdog.cpp')

policy_sources = []
subdir('policy')

policy_library = static_library('policy', policy_sources, dependencies: [boost, fmt], kwargs: hot)

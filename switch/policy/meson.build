policy_sources += files('buffer_plan.cpp', 'ecn.cpp', 'switch_settings.cpp', 'watchdog_settings.cpp')

wire_sources += files('scheduler_settings.cpp')

engine_sources += files('verbs_run.cpp')

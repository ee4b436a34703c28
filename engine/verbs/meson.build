engine_sources += files('verbs_engine.cpp')

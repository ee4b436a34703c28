model_sources += files('best_links.cpp', 'message_time.cpp', 'path_model.cpp')

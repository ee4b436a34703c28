flow_sources += files('bulk.cpp', 'bulk_timer.cpp', 'condenser.cpp', 'rehearsal.cpp', 'server_links.cpp')

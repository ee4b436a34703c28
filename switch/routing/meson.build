node_sources += files('neighbour_table.cpp', 'router.cpp')

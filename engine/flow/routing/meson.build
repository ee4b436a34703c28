flow_sources += files('balancer_probe.cpp', 'bundles.cpp', 'router.cpp')

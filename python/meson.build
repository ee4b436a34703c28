python_sources = files('algorithms.cpp', 'module.cpp', 'runs.cpp')
python_exports = meson.current_source_dir() / 'exports.map'
subdir('sluice')

analysis_sources = files(
  'dynamics.cpp',
  'expectations.cpp',
  'explanations.cpp',
  'figures.cpp',
  'job_results.cpp',
  'plot_data.cpp',
  'results.cpp',
  'stream_results.cpp',
  'unfinished_job.cpp',
)
subdir('findings')
subdir('report')

analysis_library = static_library(
  'analysis',
  analysis_sources,
  dependencies: [boost, fmt, json],
  kwargs: cold,
)

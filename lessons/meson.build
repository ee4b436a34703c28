# In the order of the course.
lesson_names = [
  'incast',
  'headroom',
  'victim-flow',
  'parking-lot',
  'dcqcn',
  'pause-storm',
  'deadlock',
  'load-balancing',
  'inference',
  'flow-control',
  'link-failure',
]
lesson_files = []
foreach name : lesson_names
  lesson_files += files(name + '.toml', name + '.md')
endforeach

built_in_lessons = custom_target(input: lesson_files, output: 'lessons.cpp', command: embed)

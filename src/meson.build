sources = []
foreach module : [
  'base', 'openwire', 'amqp', 'message', 'selector', 'rules', 'dedup', 'relay',
  'brokers', 'jms_front', 'amqp_front', 'net', 'admin', 'cli',
]
  subdir(module)
endforeach

# Built once, for the program, the tests and the benchmarks.
core_library = static_library('jmsgate', sources, include_directories: includes, dependencies: libraries)
core = declare_dependency(link_with: core_library, include_directories: includes, dependencies: libraries)

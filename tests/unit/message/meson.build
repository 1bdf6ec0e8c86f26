foreach topic : ['bodies', 'headers', 'round_trip']
  unit_tests += {'message_' + topic: files('test_' + topic + '.c', 'journey.c') + amqp_test_support}
endforeach

no_memory_test = executable(
  'test_message_no_memory', files('test_no_memory.c', 'journey.c') + amqp_test_support,
  dependencies: [core, cmocka],
  include_directories: include_directories('..'),
  link_args: '-Wl,--wrap=malloc,--wrap=realloc,--wrap=reallocarray',
  build_by_default: false,
)
test('message_no_memory', no_memory_test, timeout: 120)

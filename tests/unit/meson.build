# Each entry is a test program: its name, then its sources.
unit_tests = {}
foreach module : ['base', 'openwire', 'amqp', 'message', 'selector', 'rules', 'dedup', 'relay', 'brokers', 'net', 'cli']
  subdir(module)
endforeach

foreach name, test_sources : unit_tests
  program = executable(
    'test_' + name, test_sources,
    dependencies: [core, cmocka],
    include_directories: include_directories('.'),
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    build_by_default: false,
  )
  test(name, program, timeout: 120)
endforeach

unit_tests += {
  'rules_load': files('test_load.c'),
  'rules_json': files('test_json.c'),
  'rules_plan': files('test_plan.c'),
  'rules_examples': files('test_examples.c'),
}

test(
  'rules_no_memory',
  executable(
    'test_rules_no_memory', 'test_no_memory.c',
    dependencies: [core, cmocka],
    include_directories: include_directories('..'),
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray',
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    build_by_default: false,
  ),
  timeout: 120,
)

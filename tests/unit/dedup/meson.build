# These need the linker to divert calls: all of them the log, and one whatever it runs short of.
shortages = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'posix_fallocate64', 'fdatasync']
foreach name, more : {
  'window': [],
  'journal': [],
  'model': ['model.c'],
  'valkey': ['model.c', 'valkey_server.c'],
  'shortage': ['valkey_server.c'],
}
  diverted = ['jg_log'] + (name == 'shortage' ? shortages : [])
  program = executable(
    'test_dedup_' + name, 'test_' + name + '.c', 'fixture.c', more,
    dependencies: [core, cmocka],
    include_directories: include_directories('..'),
    link_args: '-Wl,--wrap=' + ',--wrap='.join(diverted),
    build_by_default: false,
  )
  test('dedup_' + name, program, timeout: 180)
endforeach

wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'arc4random_uniform', 'jg_dedup_reserve', 'jg_dedup_cancel']
  wrapped += '-Wl,--wrap=' + name
endforeach

# The fuzzers of the fronts use it too.
simulation = declare_dependency(
  sources: files(
    'amqp_broker.c', 'amqp_client.c', 'amqp_peer.c', 'host.c', 'jms_client.c', 'jms_odd.c', 'ledger.c',
    'openwire_broker.c', 'world.c', 'wrap.c',
  ),
  compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  link_args: wrapped,
  dependencies: core,
)

simulate = executable('simulate', 'main.c', dependencies: simulation, build_by_default: false)
aborting = {'ASAN_OPTIONS': 'abort_on_error=1'}
test('simulation', simulate, args: ['150'], env: aborting, timeout: 300)
test('simulation_allocations', simulate, args: ['allocations', '1'], env: aborting, timeout: 300)

# bench/run builds these by name.
executable(
  'bench-load',
  files(
    'load/amqp_end.c', 'load/channel.c', 'load/digest.c', 'load/main.c', 'load/openwire_end.c', 'load/traffic.c',
  ),
  dependencies: core,
  build_by_default: false,
)
executable(
  'bench-window',
  files('window.c', '../tests/unit/dedup/valkey_server.c'),
  dependencies: core,
  build_by_default: false,
)

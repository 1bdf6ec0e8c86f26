# scripts/fuzz builds this with clang, and with coverage in the core too.
executable(
  'fuzz',
  files(
    'amqp_frames.c', 'documents.c', 'fronts.c', 'main.c', 'openwire.c', 'proxy.c', 'samples.c', 'selector.c',
    'stores.c', 'translation.c',
  ),
  dependencies: simulation,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)

sources += files(
  'arena.c',
  'buffer.c',
  'cause.c',
  'limits.c',
  'log.c',
  'span.c',
  'table.c',
)

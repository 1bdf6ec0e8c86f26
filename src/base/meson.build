sources += files(
  'arena.c',
  'buffer.c',
  'cause.c',
  'document.c',
  'limits.c',
  'log.c',
  'metrics.c',
  'recent.c',
  'span.c',
  'spelling.c',
  'table.c',
  'text.c',
)

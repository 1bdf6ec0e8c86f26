sources += files(
  'arena.c',
  'buffer.c',
  'cause.c',
  'document.c',
  'limits.c',
  'log.c',
  'span.c',
  'spelling.c',
  'table.c',
  'text.c',
)

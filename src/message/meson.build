sources += files(
  'body.c',
  'hints.c',
  'message.c',
)

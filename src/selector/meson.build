sources += files(
  'evaluate.c',
  'field.c',
  'filter.c',
  'lexer.c',
  'like.c',
  'parser.c',
)

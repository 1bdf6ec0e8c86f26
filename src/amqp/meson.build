sources += files(
  'contents.c',
  'engine.c',
  'engine_state.c',
  'order.c',
  'section.c',
  'value_read.c',
  'value_write.c',
)

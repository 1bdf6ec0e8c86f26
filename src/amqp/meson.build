sources += files(
  'engine.c',
  'engine_state.c',
)

sources += files(
  'decode.c',
  'describe.c',
  'encode.c',
  'exception.c',
  'peer.c',
  'wire_format.c',
  'primitive.c',
  'primitive_inflate.c',
)

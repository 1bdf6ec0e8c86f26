sources += files(
  'commit.c',
  'feed.c',
  'gate.c',
  'identity.c',
  'lane.c',
  'login.c',
  'receipt.c',
  'send.c',
)

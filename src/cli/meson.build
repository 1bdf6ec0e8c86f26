sources += files(
  'explain.c',
  'explain_amqp.c',
  'explain_examples.c',
  'explain_jms.c',
  'explain_journey.c',
  'explain_sample.c',
)

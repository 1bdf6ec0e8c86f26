unit_tests += {'base': files('test_base.c')}
unit_tests += {'text': files('test_text.c', '../amqp/random_amqp.c')}

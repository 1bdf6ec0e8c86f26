amqp_test_support = files('oracle.c', 'random_amqp.c')
unit_tests += {'amqp_value': files('test_value.c') + amqp_test_support}
unit_tests += {'amqp_engine': files('test_engine.c')}

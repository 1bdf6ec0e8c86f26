foreach topic : ['bodies', 'headers', 'round_trip']
  unit_tests += {'message_' + topic: files('test_' + topic + '.c', 'journey.c') + amqp_test_support}
endforeach

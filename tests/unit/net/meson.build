unit_tests += {'addresses': files('test_addresses.c'), 'host': files('test_host.c')}

unit_tests += {'openwire_commands': files('test_commands.c')}

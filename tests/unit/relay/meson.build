unit_tests += {'relay_duplicates': files('rig.c', 'test_duplicates.c')}

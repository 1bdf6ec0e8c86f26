unit_tests += {'features': files('test_features.c')}

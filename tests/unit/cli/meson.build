unit_tests += {'texts': files('test_texts.c')}

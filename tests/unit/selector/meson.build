unit_tests += {
  'selector': files('test_selector.c'),
  'selector_random': files('test_random.c'),
}

#include "testing.h"

#include <stdio.h>

#include "jmsgate/broker.h"

TEST(the_manual_holds_the_table_that_the_gateway_acts_on) {
    static char manual[65536];
    FILE *file = fopen(SOURCE_ROOT "/docs/brokers.md", "r");
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual - 1, file), 1, sizeof manual - 2);
    assert_int_equal(fclose(file), 0);

    struct jg_buffer table = {0};
    jg_features_write_table(&table);
    bool same = strstr(manual, jg_buffer_text(&table));
    if (!same) printf("docs/brokers.md should hold this table:\n%s\n", jg_buffer_text(&table));
    assert_true(table.size > 1000);
    jg_buffer_deinit(&table);
    assert_true(same);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_manual_holds_the_table_that_the_gateway_acts_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

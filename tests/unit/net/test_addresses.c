/* URLs and PROXY headers. */
#include "testing.h"

#include <stdlib.h>

#include "../../../src/net/proxy.h"
#include "jmsgate/url.h"

#define V2 "\r\n\r\n\0\r\nQUIT\n"

TEST(a_url_is_taken_apart) {
    struct jg_url url;
    struct jg_cause cause;
    assert_true(jg_url_parse("AMQPS://a%40b:p:w%2F+d@[::1]/%2Fshop", &url, &cause));
    assert_string_equal(url.shown, "amqps://[::1]:5671");
    assert_string_equal(url.host, "::1");
    assert_string_equal(url.user, "a@b");
    assert_string_equal(url.password, "p:w/+d");
    assert_string_equal(url.path, "/shop");
    assert_true(jg_url_parse("tcp://my_broker:0/", &url, &cause));
    assert_string_equal(url.shown, "tcp://my_broker:0");
    assert_string_equal(url.path, "");

    const char *wrong[] = {"", "host", "amqp://", "amqp://::1", "amqp://h:65536", "amqp://h/a%00b", "amqp://h?x=1"};
    for (size_t i = 0; i < JG_COUNT(wrong); i++) assert_false(jg_url_parse(wrong[i], &url, &cause));
}

/* In an allocation of its exact size, so that the sanitizer sees a read past the end. */
static enum jg_proxy_status parse(struct jg_span bytes, char shown[64], size_t *used) {
    uint8_t *exact = malloc(bytes.size ? bytes.size : 1);
    memcpy(exact, bytes.at, bytes.size);
    union jg_address client;
    enum jg_proxy_status status = jg_proxy_parse(jg_span_of(exact, bytes.size), &client, used);
    *shown = 0;
    if (status == JG_PROXY_CLIENT) jg_address_show(&client, shown, 64);
    free(exact);
    return status;
}

TEST(a_header_is_read_whole_or_not_at_all) {
    const struct {
        struct jg_span header;
        const char *client;
    } cases[] = {
        {JG_LITERAL("PROXY TCP4 192.0.2.7 192.0.2.1 65535 1\r\n"), "192.0.2.7:65535"},
        {JG_LITERAL("PROXY TCP6 2001:db8::7 ::1 1 2\r\n"), "[2001:db8::7]:1"},
        {JG_LITERAL("PROXY TCP6 ::ffff:192.0.2.7 ::1 1 2\r\n"), "192.0.2.7:1"},
        {JG_LITERAL("PROXY UNKNOWN anything\r\n"), ""},
        {JG_LITERAL(V2 "\x21\x11\0\x0f\xc0\0\2\7\xc0\0\2\1\1\0\0\1\4\0\0"), "192.0.2.7:256"},
        {JG_LITERAL(V2 "\x20\0\0\0"), ""},
    };
    uint64_t seed = 1;
    char shown[64];
    size_t used = 0;
    for (size_t i = 0; i < JG_COUNT(cases); i++) {
        struct jg_span header = cases[i].header;
        for (size_t size = 0; size < header.size; size++)
            assert_int_equal(parse(jg_span_of(header.at, size), shown, &used), JG_PROXY_MORE);
        /* The literal's NUL stands for the client's first byte. */
        assert_int_equal(parse(jg_span_of(header.at, header.size + 1), shown, &used),
                         *cases[i].client ? JG_PROXY_CLIENT : JG_PROXY_UNNAMED);
        assert_string_equal(shown, cases[i].client);
        assert_int_equal(used, header.size);

        for (int round = 0; round < 5000; round++) {
            uint8_t damaged[64];
            memcpy(damaged, header.at, header.size);
            damaged[random_below(&seed, header.size)] = (uint8_t)random_next(&seed);
            if (parse(jg_span_of(damaged, header.size), shown, &used) >= JG_PROXY_CLIENT)
                assert_true(used <= header.size);
        }
    }
}

TEST(a_wrong_header_is_refused) {
    const struct jg_span wrong[] = {
        JG_LITERAL("AMQP"),
        JG_LITERAL("PROXY TCP4 192.0.2.7 192.0.2.1 65536 1\r\n"),
        JG_LITERAL("PROXY TCP4 ::1 ::1 1 1\r\n"),
        JG_LITERAL("PROXY TCP4 127.0.0.1\0x 192.0.2.1 1 1\r\n"),
        JG_LITERAL("PROXY TCP4 192.0.2.7 192.0.2.1 1 1 1\r\n"),
        JG_LITERAL(V2 "\x21\x11\0\1\0"),
        JG_LITERAL(V2 "\x21\x11\xff\xff"),
        JG_LITERAL(V2 "\x31\x11\0\0"),
    };
    char shown[64];
    for (size_t i = 0; i < JG_COUNT(wrong); i++) assert_int_equal(parse(wrong[i], shown, &(size_t){0}), JG_PROXY_BAD);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_taken_apart),
        cmocka_unit_test(a_header_is_read_whole_or_not_at_all),
        cmocka_unit_test(a_wrong_header_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

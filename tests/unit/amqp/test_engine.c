/* What the engine makes of a broker's answers to Begin, wherever the bytes are split. */
#include "jmsgate/amqp_engine.h"
#include "testing.h"

#define FRAME(size, channel, code) "\0\0\0" size "\2\0\0" channel "\0\x53" code
#define GREETING "AMQP\0\1\0\0" FRAME("\x11", "\0", "\x10") "\xc0\4\1\xa1\1b"
#define ANSWER_FIRST_CHANNEL(on) FRAME("\x14", on, "\x11") "\xc0\7\4\x60\0\0\x43\x43\x43"
#define END(on) FRAME("\x0c", on, "\x17") "\x45"

struct client {
    struct jg_engine engine;
    struct jg_buffer out;
    int answers;
};

static void count_answers(struct jg_engine *engine, pn_event_t *event) {
    JG_CONTAINER(engine, struct client, engine)->answers += pn_event_type(event) == PN_SESSION_REMOTE_OPEN;
}

static pn_session_t *begin(struct client *client) {
    pn_session_t *session = pn_session(client->engine.driver.connection);
    pn_session_open(session);
    jg_engine_pump(&client->engine);
    return session;
}

static pn_session_t *start(struct client *client) {
    *client = (struct client){.engine = {.handle = count_answers, .out = &client->out, .who = "test"}};
    assert_true(jg_engine_init(&client->engine, 0));
    pn_connection_open(client->engine.driver.connection);
    pn_session_t *session = begin(client);
    jg_engine_receive(&client->engine, JG_LITERAL(GREETING ANSWER_FIRST_CHANNEL("\0")), 0);
    assert_int_equal(client->answers, 1);
    return session;
}

static void finish(struct client *client, struct jg_span frames, size_t split, int answers, const char *error) {
    jg_engine_receive(&client->engine, jg_span_of(frames.at, split), 0);
    jg_engine_receive(&client->engine, jg_span_after(frames, split), 0);
    const char *said = pn_condition_get_description(pn_transport_condition(client->engine.driver.transport));
    assert_true(error ? said && strstr(said, error) : !said);
    assert_int_equal(client->answers, answers);
    jg_engine_deinit(&client->engine);
    jg_buffer_deinit(&client->out);
}

TEST(a_second_answer_ends_the_connection) {
    const struct jg_span streams[] = {JG_LITERAL(ANSWER_FIRST_CHANNEL("\1") END("\1") END("\0")),
                                      JG_LITERAL(END("\0") ANSWER_FIRST_CHANNEL("\0") END("\0"))};
    for (size_t i = 0; i < JG_COUNT(streams); i++)
        for (size_t split = 0; split < streams[i].size; split++) {
            struct client client;
            start(&client);
            finish(&client, streams[i], split, 1, "a second answer to a Begin");
        }
}

/* Proton's engines write every Begin that is due before any End. */
TEST(a_reused_channel_may_be_answered_before_its_last_end) {
    struct jg_span stream = JG_LITERAL(ANSWER_FIRST_CHANNEL("\1") END("\0"));
    for (size_t split = 0; split < stream.size; split++) {
        struct client client;
        pn_session_close(start(&client));
        jg_engine_pump(&client.engine);
        begin(&client);
        finish(&client, stream, split, 2, NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_answer_ends_the_connection),
        cmocka_unit_test(a_reused_channel_may_be_answered_before_its_last_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

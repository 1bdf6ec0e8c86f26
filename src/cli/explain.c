/* The `explain` command. */
#include "jmsgate/explain.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "jmsgate/field.h"

enum { REFUSED = 1, MISTAKE = 2 };

static const char usage[] =
    "Usage: jmsgate explain [--mappings PATH] SAMPLE\n"
    "Shows which rules match a message, its deduplication id, and what arrives on the other side.\n"
    "\n"
    "SAMPLE is a JSON file, - for standard input, or the JSON itself:\n"
    "  {\"jms\": {\"destination\": \"queue://orders\", \"properties\": {\"n\": {\"int\": 1}}, \"text\": \"hello\"}}\n"
    "  {\"amqp\": {\"to\": \"orders\", \"content_type\": \"application/json\", \"data\": \"{}\"}}\n"
    "\n"
    "  --mappings PATH   a rules file, or a folder of them; the defaults are built in\n"
    "\n"
    "The exit status is 0, 1 if the message would be refused, or 2 for a mistake.\n";

static void print_scalar(json_t *value) {
    char digits[JG_NUMBER_TEXT];
    struct jg_value real = {.type = JG_DOUBLE, .real = json_real_value(value)};
    if (json_is_real(value)) /* jansson would print 0.1 with 17 digits */
        printf("%.*s", JG_SHOW(jg_value_text(real, digits)));
    else
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
}

/* The message's parts get a line each; a value stays on one line with its type. */
static void print(json_t *value, int depth) {
    bool object = json_is_object(value);
    size_t count = object ? json_object_size(value) : json_array_size(value);
    if (!count) {
        print_scalar(value);
        return;
    }
    bool lines = depth < 2 || (depth == 2 && count > 1);
    void *member = json_object_iter(value);
    putchar(object ? '{' : '[');
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
        printf("%s%s%*s", i ? "," : "", lines ? "\n" : "", lines ? 2 * depth + 2 : i > 0, "");
        if (object) {
            json_t *key = json_stringn(json_object_iter_key(member), json_object_iter_key_len(member));
            print_scalar(key);
            printf(": ");
            json_decref(key);
        }
        print(object ? json_object_iter_value(member) : json_array_get(value, i), depth + 1);
    }
    printf("%s%*s%c", lines ? "\n" : "", lines ? 2 * depth : 0, "", object ? '}' : ']');
}

static bool read_sample(struct jg_document *sample, const char *argument, struct jg_cause *cause) {
    if (argument[strspn(argument, " \t\r\n")] == '{')
        return jg_document_parse(sample, "sample", jg_span_text(argument), cause);
    return jg_document_read(sample, strcmp(argument, "-") == 0 ? "/dev/stdin" : argument, cause);
}

static int explain(const char *mappings, const char *argument) {
    struct jg_cause cause;
    struct jg_document sample = {0};
    json_t *result = NULL;
    struct jg_rules *rules = jg_rules_load(mappings, &cause);
    if (rules && read_sample(&sample, argument, &cause)) {
        struct jg_place root = jg_place_root(&sample);
        result = jg_explain(rules, &root, &cause);
    }
    int status = json_object_get(result, "refused") ? REFUSED : EXIT_SUCCESS;
    if (result) {
        print(result, 0);
        putchar('\n');
    } else {
        (void)fprintf(stderr, "jmsgate: %s\n", cause.text);
        status = MISTAKE;
    }
    json_decref(result);
    jg_document_deinit(&sample);
    jg_rules_unref(rules);
    return status;
}

int jg_explain_main(int argc, char **argv) {
    static const struct option options[] = {
        {"mappings", required_argument, NULL, 'm'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *mappings = NULL;
    int option = 0;
    optind = 0;
    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 'm') mappings = optarg;
    if (option == -1 && optind == argc - 1) return explain(mappings, argv[optind]);
    (void)fputs(usage, option == 'h' ? stdout : stderr);
    return option == 'h' ? EXIT_SUCCESS : MISTAKE;
}

/* The subcommands and --help. */
#include <stdio.h>

#include "jmsgate/document.h"
#include "jmsgate/explain.h"
#include "jmsgate/log.h"
#include "plan.h"

enum { HELP_WIDTH = 100, HELP_INDENT = 32 };

const struct jg_command jg_commands[] = {
    {"run", "[--listen URL] --upstream URL [options] | --config FILE",
     "Serve one route, or every route of a JSON file.", jg_run_main},
    {"check", "[--config FILE] [--mappings PATH]",
     "Validate the configuration and the rules, and run the rules' examples.", jg_check_main},
    {"explain", "... (see jmsgate explain --help)", "Show which rules match a message, and what it becomes.",
     jg_explain_main},
    {"probe", "--upstream URL",
     "Connect, and print which JMS features the broker gives. The URL may hold user:password@.", jg_probe_main},
    {0},
};

int jg_complain(int status, const struct jg_cause *cause) {
    char text[2 * sizeof cause->text];
    jg_escape(jg_span_text(cause->text), text, sizeof text);
    (void)fflush(stdout);
    (void)fprintf(stderr, "jmsgate: %s\n", text);
    return status;
}

static void print_wrapped(const char *text, int column) {
    for (struct jg_span rest = jg_span_text(text), word; jg_span_split(&rest, ' ', &word);) {
        if (column + 1 + (int)word.size > HELP_WIDTH) column = printf("\n") - 1;
        column += printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "", JG_SHOW(word));
    }
    printf("\n");
}

static void print_option(const struct jg_option *option) {
    char flag[JG_OPTION_TEXT_SIZE], argument[JG_OPTION_TEXT_SIZE], value[JG_OPTION_TEXT_SIZE], text[512];
    if (option->section) printf("\n%s:\n", option->section);
    const char *takes = jg_option_argument(option, argument), *usual = jg_option_default(option, value);
    int column = printf("  %s%s%s", jg_option_flag(option, flag), *takes ? " " : "", takes);
    (void)snprintf(text, sizeof text, "%s.%s%s%s", option->help, usual ? " Default: " : "", usual ? usual : "",
                   usual ? "." : "");
    print_wrapped(text, column < HELP_INDENT - 1 ? column : HELP_WIDTH);
}

static void print_commands(FILE *to) {
    (void)fputs("jmsgate is a gateway between OpenWire JMS and AMQP 1.0.\n\nUsage:\n", to);
    for (const struct jg_command *command = jg_commands; command->name; command++)
        (void)fprintf(to, "  jmsgate %s %s\n      %s\n", command->name, command->arguments, command->help);
    (void)fputs("  jmsgate --help | --version\n", to);
}

static int print_help(void) {
    print_commands(stdout);
    for (const struct jg_option *option = jg_options; option->key; option++) print_option(option);
    printf("\n%s", jg_options_note);
    return JG_EXIT_OK;
}

static bool asks_for_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

int jg_cli_main(int argc, char **argv) {
    if (argc < 2) {
        print_commands(stderr);
        return JG_EXIT_BAD_INPUT;
    }
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0) return print_help();
    if (strcmp(argv[1], "--version") == 0) {
        printf("jmsgate %s\n", JMSGATE_VERSION);
        return JG_EXIT_OK;
    }
    const char *names[JG_COUNT(jg_commands)] = {0};
    for (const struct jg_command *command = jg_commands; command->name; command++) {
        names[command - jg_commands] = command->name;
        if (strcmp(argv[1], command->name) != 0) continue;
        for (int i = 2; i < argc && command->run != jg_explain_main; i++)
            if (asks_for_help(argv[i])) return print_help();
        return command->run(argc - 1, argv + 1);
    }
    struct jg_cause cause;
    const char *nearest = *argv[1] == '-' ? NULL : jg_nearest_word(argv[1], names);
    if (nearest)
        jg_cause_set(&cause, JG_FAULT_FORMAT, "unknown command '%.40s'; did you mean '%s'?", argv[1], nearest);
    else
        jg_cause_set(&cause, JG_FAULT_FORMAT, "expected a command first: run, check, explain or probe");
    return jg_complain(JG_EXIT_BAD_INPUT, &cause);
}

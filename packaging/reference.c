/* Writes what the table of options and the list of subcommands say, in one of the forms that ship with the program:
 * reference man | bash | schema | markdown. */
#include <stdio.h>

#include "jmsgate/cli.h"
#include "jmsgate/document.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
#define EACH_OPTION(option) for (const struct jg_option *option = jg_options; option->key; option++)
#define EACH_COMMAND(command) for (const struct jg_command *command = jg_commands; command->name; command++)
// NOLINTEND(bugprone-macro-parentheses)

static void print_roff(const char *text) {
    for (; *text; text++) printf(*text == '-' ? "\\%c" : "%c", *text);
}

static void write_man(void) {
    char flag[JG_OPTION_TEXT_SIZE], argument[JG_OPTION_TEXT_SIZE], value[JG_OPTION_TEXT_SIZE];
    printf(".TH JMSGATE 1 \"\" \"jmsgate %s\"\n.SH NAME\njmsgate \\- gateway between OpenWire JMS and AMQP 1.0\n"
           ".SH COMMANDS\n",
           JMSGATE_VERSION);
    EACH_COMMAND(command) {
        printf(".TP\n\\fBjmsgate %s\\fR ", command->name);
        print_roff(command->arguments);
        printf("\n%s\n", command->help);
    }
    printf(".SH OPTIONS\n");
    print_roff(jg_options_note);
    EACH_OPTION(option) {
        if (option->section) printf(".SS %s\n", option->section);
        printf(".TP\n\\fB");
        print_roff(jg_option_flag(option, flag));
        printf("\\fR \\fI%s\\fR\n", jg_option_argument(option, argument));
        print_roff(option->help);
        const char *usual = jg_option_default(option, value);
        if (usual) printf(". Default: %s", usual);
        printf(".\n");
    }
    printf(".SH SIGNALS\n"
           ".TP\n.B SIGHUP\nRead rules, certificates and user lists again. A bad file keeps the old ones.\n"
           ".TP\n.BR SIGTERM \", \" SIGINT\nStop accepting, finish what is in flight, and exit. A second SIGINT exits "
           "at once.\n"
           ".SH EXIT STATUS\n0 on success, 1 if something failed, and 2 for a mistake in options or files.\n"
           ".SH SEE ALSO\nThe manual, in share/doc/jmsgate under the installation's prefix.\n");
}

static void write_bash(void) {
    char flag[JG_OPTION_TEXT_SIZE];
    printf("_jmsgate() {\n    local words\n    if ((COMP_CWORD == 1)); then\n        words='--help --version");
    EACH_COMMAND(command) printf(" %s", command->name);
    printf("'\n    elif [[ ${COMP_WORDS[1]} == explain ]]; then\n        words='--help --mappings'\n"
           "        [[ $2 == -* ]] || return\n    else\n        case $3 in\n        --config) return ;;\n");
    EACH_OPTION(option) {
        if (option->kind == JG_OPTION_SWITCH) continue;
        printf("        %s) ", jg_option_flag(option, flag));
        if (option->kind == JG_OPTION_PATH) printf("return");
        if (option->kind != JG_OPTION_PATH) printf("compopt +o default 2>/dev/null; words='");
        for (size_t i = 0; option->choices && option->choices[i]; i++) printf("%s ", option->choices[i]);
        printf("%s ;;\n", option->kind == JG_OPTION_PATH ? "" : "'");
    }
    printf("        *) words='--help --config");
    EACH_OPTION(option) printf(" %s", jg_option_flag(option, flag));
    printf("' ;;\n        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
           "complete -o default -F _jmsgate jmsgate\n");
}

static json_t *value_schema(const struct jg_option *option) {
    if (option->choices) {
        json_t *words = json_array();
        for (size_t i = 0; option->choices[i]; i++) json_array_append_new(words, json_string(option->choices[i]));
        return json_pack("{so}", "enum", words);
    }
    switch (option->kind) {
    case JG_OPTION_SWITCH: return json_pack("{ss}", "type", "boolean");
    case JG_OPTION_COUNT: return json_pack("{ss sI}", "type", "integer", "minimum", (json_int_t)option->least);
    case JG_OPTION_SIZE:
        return json_pack("{s[ss] ss}", "type", "integer", "string", "pattern", "^[0-9.]+ ?([kKMG]i?)?B?$");
    case JG_OPTION_DURATION: return json_pack("{ss ss}", "type", "string", "pattern", "^[0-9.]+ ?(ms|s|m|h|d)$");
    case JG_OPTION_LIST:
        return json_pack("{s[ss] s{ss} si}", "type", "string", "array", "items", "type", "string", "minItems", 1);
    default: return json_pack("{ss si}", "type", "string", "minLength", 1);
    }
}

static void write_schema(void) {
    json_t *top = json_pack("{s{ss}}", "$schema", "type", "string"), *route = json_object();
    EACH_OPTION(option) {
        char value[JG_OPTION_TEXT_SIZE];
        const char *usual = jg_option_default(option, value);
        json_t *help = json_sprintf("%s%s%s.", option->help, usual ? ". Default: " : "", usual ? usual : "");
        json_t *schema =
            json_pack("{so s[o{ss}]}", "description", help, "anyOf", value_schema(option), "$ref", "#/$defs/reference");
        if (option->per_route) json_object_set(route, option->key, schema);
        json_object_set_new(top, option->key, schema);
    }
    json_object_set_new(top, "routes",
                        json_pack("{ss si s{ss so sb}}", "type", "array", "minItems", 1, "items", "type", "object",
                                  "properties", route, "additionalProperties", false));
    json_t *schema =
        json_pack("{ss ss ss so sb s{s{ss ss}}}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title",
                  "jmsgate configuration", "type", "object", "properties", top, "additionalProperties", false, "$defs",
                  "reference", "type", "string", "pattern", "\\$\\{");
    json_dumpf(schema, stdout, JSON_INDENT(2));
    printf("\n");
    json_decref(schema);
}

static void write_markdown(void) {
    EACH_OPTION(option) {
        char flag[JG_OPTION_TEXT_SIZE], argument[JG_OPTION_TEXT_SIZE], value[JG_OPTION_TEXT_SIZE];
        const char *takes = jg_option_argument(option, argument), *usual = jg_option_default(option, value);
        if (option->section) printf("\n### %s\n\n| Option | Meaning | Default |\n|---|---|---|\n", option->section);
        printf("| `%s%s", jg_option_flag(option, flag), *takes ? " " : "");
        for (; *takes; takes++) printf(*takes == '|' ? "\\%c" : "%c", *takes);
        printf("` | %s | %s |\n", option->help, usual ? usual : "");
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*write)(void);
    } forms[] = {{"man", write_man}, {"bash", write_bash}, {"schema", write_schema}, {"markdown", write_markdown}};
    for (size_t i = 0; argc == 2 && i < JG_COUNT(forms); i++) {
        if (strcmp(argv[1], forms[i].name) != 0) continue;
        forms[i].write();
        return JG_EXIT_OK;
    }
    (void)fputs("usage: reference man | bash | schema | markdown\n", stderr);
    return JG_EXIT_BAD_INPUT;
}

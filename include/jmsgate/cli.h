/* The program: its subcommands, and the options that they read from flags and from a file. */
#pragma once

#include "jmsgate/arena.h"
#include "jmsgate/cause.h"
#include "jmsgate/limits.h"

enum { JG_EXIT_OK, JG_EXIT_FAILED, JG_EXIT_BAD_INPUT };

int jg_cli_main(int argc, char **argv);

/* Texts are NULL when not given. */
struct jg_route_config {
    const char *name, *listen, *upstream, *mappings, *profile;
    bool portable_strings, proxy_protocol;
    const char *tls_cert, *tls_key, *tls_client_ca, *upstream_ca, *upstream_cert, *upstream_key;
    const char *broker_user, *broker_password, *users;
    bool allow_guest;
    const char *dedup_store, *dedup_password, *dedup_ca, *dedup_cert, *dedup_key, *broker_id;
    int dedup_failure; /* 0 to deliver, 1 to refuse */
    size_t dedup_memory;
    uint64_t connect_ms, handshake_ms;
    struct jg_limits limits;
};

struct jg_config {
    const char *file, *state_dir, *admin;
    size_t workers, max_memory;
    uint64_t drain_ms;
    int log_level, log_format;
    bool trace;
    struct jg_route_config common; /* what each route starts from */
    struct jg_route_config *routes;
    size_t route_count;
    struct jg_arena arena;
};

enum jg_option_kind {
    JG_OPTION_SWITCH,
    JG_OPTION_COUNT,
    JG_OPTION_SIZE,
    JG_OPTION_DURATION,
    JG_OPTION_CHOICE,
    JG_OPTION_TEXT,
    JG_OPTION_LIST,   /* texts, kept joined by commas */
    JG_OPTION_PATH,   /* in a file, relative to that file */
    JG_OPTION_SECRET, /* never as such on the command line, which other users can read */
};

/* One row serves the flag, the file's key, --help, the schema, the manual and the shell's completion. */
struct jg_option {
    const char *section; /* set on the first option of each */
    const char *key;     /* the flag is the same with hyphens */
    enum jg_option_kind kind;
    bool per_route;       /* `offset` is into jg_route_config instead of jg_config */
    size_t offset, width; /* of the field */
    const char *argument; /* its name in --help, where the kind's own will not do */
    const char *help;
    const char *fallback; /* the default in words, where it is not a value */
    const char *const *choices;
    uint64_t least, most; /* no upper bound for 0 */
    bool (*check)(const char *text, struct jg_cause *cause);
};

/* Ends with a row without a key. */
extern const struct jg_option jg_options[];
/* What holds for all of them, in lines. */
extern const char jg_options_note[];

struct jg_command {
    const char *name, *arguments, *help;
    int (*run)(int argc, char **argv);
};

/* Ends with a row without a name. */
extern const struct jg_command jg_commands[];

enum { JG_OPTION_TEXT_SIZE = 64 };

/* How an option is shown. Each writes to `text` and returns it, or returns a static text. */
const char *jg_option_flag(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]);
/* Empty for a switch. */
const char *jg_option_argument(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]);
/* NULL without a default. */
const char *jg_option_default(const struct jg_option *option, char text[JG_OPTION_TEXT_SIZE]);

/* Reads flags, and the file that --config names. Flags override the file, on every route. There is at least one route
 * afterwards, which may lack an upstream. Call jg_config_deinit whatever the result. */
JG_CHECKED bool jg_config_load(struct jg_config *config, int argc, char **argv, struct jg_cause *cause);
void jg_config_deinit(struct jg_config *config);

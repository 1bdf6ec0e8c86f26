/* Options with two dashes are ours, and libFuzzer ignores them: --list, --target=NAME, --seeds=FOLDER. */
#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "jmsgate/log.h"
#include "target.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *const targets[] = {
    &openwire_target, &from_openwire_target, &from_amqp_target,  &json_body_target,   &selector_target,
    &rules_target,    &config_target,        &users_target,      &journal_target,     &proxy_target,
    &valkey_target,   &jms_front_target,     &amqp_front_target, &amqp_frames_target,
};
static const struct target *chosen;
static const char *seed_folder;
static char scratch[] = "/dev/shm/jmsgate-fuzz-XXXXXX";

static const char *write_file(const char *folder, const char *name, struct jg_span content) {
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    CHECK(file && (!content.size || fwrite(content.at, content.size, 1, file)) && fclose(file) == 0, "%s: %m", path);
    return path;
}

void add_seed(struct jg_span bytes) {
    static unsigned count;
    char name[32];
    (void)snprintf(name, sizeof name, "seed-%u", count++);
    write_file(seed_folder, name, bytes);
}

void add_seed_buffer(struct jg_buffer *bytes) {
    add_seed(jg_buffer_span(bytes));
    jg_buffer_deinit(bytes);
}

void add_seed_files(const char *pattern) {
    glob_t found;
    CHECK(chdir(SOURCE_ROOT) == 0 && glob(pattern, 0, NULL, &found) == 0, "nothing matches %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        static uint8_t content[64 * 1024];
        FILE *file = fopen(found.gl_pathv[i], "rb");
        CHECK(file, "%s: %m", found.gl_pathv[i]);
        add_seed(jg_span_of(content, fread(content, 1, sizeof content, file)));
        (void)fclose(file);
    }
    globfree(&found);
}

void scratch_empty(void) {
    DIR *folder = opendir(scratch_folder());
    CHECK(folder, "%s: %m", scratch);
    for (const struct dirent *entry; (entry = readdir(folder));) (void)unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static void remove_scratch(void) {
    scratch_empty();
    (void)rmdir(scratch);
}

const char *scratch_folder(void) {
    static bool made;
    CHECK(made || (mkdtemp(scratch) && atexit(remove_scratch) == 0), "%s: %m", scratch);
    made = true;
    return scratch;
}

const char *scratch_file(const char *name, struct jg_span content) {
    return write_file(scratch_folder(), name, content);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    for (int i = 1; i < *argc; i++) {
        struct jg_span option = jg_span_text((*argv)[i]);
        if (jg_span_is(option, "--list")) {
            for (size_t t = 0; t < JG_COUNT(targets); t++) puts(targets[t]->name);
            exit(0);
        }
        if (jg_span_skip(&option, JG_LITERAL("--seeds="))) seed_folder = (const char *)option.at;
        if (!jg_span_skip(&option, JG_LITERAL("--target="))) continue;
        for (size_t t = 0; t < JG_COUNT(targets); t++)
            if (jg_span_is(option, targets[t]->name)) chosen = targets[t];
    }
    CHECK(chosen, "give --target= one of the names that --list prints");
    jg_log_level = getenv("JMSGATE_TRACE") ? JG_TRACE : JG_ERROR;
    if (seed_folder) chosen->seed();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chosen->run(jg_span_of(data, size));
    return 0;
}

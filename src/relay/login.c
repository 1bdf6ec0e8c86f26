#include "jmsgate/login.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "jmsgate/front.h"

static struct jg_key digest_of(struct jg_span user, struct jg_span password) {
    return jg_key_of((struct jg_span[]){user, password}, 2);
}

static struct jg_span trimmed(struct jg_span text) {
    while (text.size && strchr(" \t\r\n", text.at[0])) text = jg_span_after(text, 1);
    while (text.size && strchr(" \t\r\n", text.at[text.size - 1])) text.size--;
    return text;
}

static bool add_user(struct jg_buffer *users, struct jg_span line) {
    jg_span_skip(&line, JG_LITERAL("\xef\xbb\xbf"));
    struct jg_span password = trimmed(line), name = JG_ABSENT;
    if (!password.size || password.at[0] == '#') return true;
    jg_span_split(&password, '=', &name);
    name = trimmed(name);
    password = trimmed(password);
    if (!name.size || !password.size || memchr(line.at, 0, line.size)) return false;
    struct jg_key digest = digest_of(name, password);
    jg_write(users, &digest, sizeof digest);
    return true;
}

bool jg_login_load_users(struct jg_login_policy *policy, const char *path, struct jg_cause *cause) {
    FILE *file = fopen(path, "re");
    if (!file) return jg_fail(cause, JG_FAULT_FORMAT, "%s: %s", path, strerror(errno));
    struct jg_buffer users = {0};
    char *line = NULL;
    size_t room = 0, number = 0;
    bool sound = true;
    for (ssize_t size; sound && (size = getline(&line, &room, file)) >= 0; number++)
        sound = add_user(&users, jg_span_of(line, (size_t)size));
    if (!sound)
        jg_cause_set(cause, JG_FAULT_FORMAT, "%s:%zu: expected name=password, in UTF-8", path, number);
    else if (ferror(file) || users.failed)
        sound = jg_fail(cause, JG_FAULT_FORMAT, "%s: %s", path, strerror(errno));
    free(line);
    (void)fclose(file);
    if (sound) {
        pthread_mutex_lock(&policy->lock);
        struct jg_buffer old = policy->users;
        policy->users = users;
        users = old;
        pthread_mutex_unlock(&policy->lock);
    }
    jg_buffer_deinit(&users);
    return sound;
}

/* The time that this takes tells nothing about names or passwords. */
static bool is_listed(struct jg_login_policy *policy, struct jg_credentials offered) {
    struct jg_key digest = digest_of(offered.user, offered.password);
    bool listed = false;
    pthread_mutex_lock(&policy->lock);
    for (size_t at = 0; at < policy->users.size; at += sizeof digest)
        listed |= CRYPTO_memcmp(policy->users.at + at, &digest, sizeof digest) == 0;
    pthread_mutex_unlock(&policy->lock);
    return listed;
}

static bool has_nul(struct jg_span text) { return text.size && memchr(text.at, 0, text.size); }

bool jg_route_login(const struct jg_connection *connection, struct jg_credentials offered,
                    struct jg_credentials *upstream, struct jg_cause *cause) {
    struct jg_login_policy *policy = connection->station->route->login;
    /* SASL PLAIN ends its fields with NUL, so "guest\0x" would be checked here as one name and there as another. */
    if (has_nul(offered.user) || has_nul(offered.password))
        return jg_fail(cause, JG_FAULT_DENIED, "a user name or password must not hold a NUL");
    if (policy && policy->has_users && !is_listed(policy, offered))
        return jg_fail(cause, JG_FAULT_DENIED, "user name [%.*s] or password is invalid", JG_SHOW(offered.user));

    if (policy && policy->broker_user.at) {
        if (!policy->has_users && !connection->certified && !connection->loopback)
            return jg_fail(cause, JG_FAULT_DENIED, "clients from beyond loopback need a certificate");
        *upstream = (struct jg_credentials){policy->broker_user, policy->broker_password};
        return true;
    }
    bool guest = offered.user.size == strlen("guest") &&
                 strncasecmp((const char *)offered.user.at, "guest", offered.user.size) == 0;
    if ((guest || !offered.user.size) && !connection->loopback && !(policy && policy->allow_guest))
        return jg_fail(cause, JG_FAULT_DENIED,
                       "%s is allowed only from the gateway's own machine; log in as another user, or set allow_guest",
                       guest ? "the user guest" : "a login without credentials");
    *upstream = offered;
    return true;
}

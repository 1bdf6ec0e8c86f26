/* Temporary destinations: the connection's own, and how any of them is spelled to the broker. */
#include "internal.h"

struct temporary {
    struct front *front;
    struct jg_entry entry;
    struct jg_list node;
    struct jg_destination destination;
    struct jg_link *link;
    struct reply reply;
    bool ready;
};

static struct temporary *find(const struct front *front, struct jg_destination destination) {
    struct temporary *temporary = JG_FIND(&front->temporaries, destination.name, struct temporary, entry);
    return temporary && temporary->destination.kind == destination.kind ? temporary : NULL;
}

bool owns_temporary(const struct front *front, struct jg_destination destination) { return find(front, destination); }

static void temporary_free(struct temporary *temporary, bool deleted) {
    struct front *front = temporary->front;
    if (temporary->ready) {
        directory_remove(&front->shared->directory, temporary->destination.name, deleted);
        front->connection->host->wake_watchers(front->connection);
    }
    front->holds -= !temporary->ready;
    jg_link_close(temporary->link);
    jg_table_remove(&front->temporaries, &temporary->entry);
    jg_list_remove(&temporary->node);
    jg_span_free(temporary->destination.name);
    free(temporary);
}

void temporaries_remove(struct front *front, bool deleted) {
    JG_EACH (temporary, &front->temporary_list, struct temporary, node) temporary_free(temporary, deleted);
}

static void link_ended(void *owner, const struct jg_cause *cause) {
    struct temporary *temporary = owner;
    struct front *front = temporary->front;
    temporary->link = NULL;
    /* A client cannot be told that it has lost one, nor that one was not made again in its replay. */
    if (temporary->ready || front_replaying(front))
        front_end(front, cause);
    else
        refuse(front, temporary->reply, "refused a temporary destination", cause);
    temporary_free(temporary, false);
}

static void link_ready(void *owner) {
    struct temporary *temporary = owner;
    struct front *front = temporary->front;
    struct jg_buffer alias = {0};
    if (!jg_broker_names_temporaries(front->broker)) jg_write_verbatim(&alias, jg_link_address(temporary->link));
    bool added =
        !alias.failed && directory_add(&front->shared->directory, temporary->destination, jg_buffer_span(&alias));
    jg_buffer_deinit(&alias);
    if (!added) {
        jg_link_close(temporary->link);
        link_ended(temporary, &jg_out_of_memory);
        return;
    }
    temporary->ready = true;
    front->holds--;
    front->connection->host->wake_watchers(front->connection);
    answer(front, temporary->reply, NULL);
}

static bool create(struct front *front, struct jg_destination destination, struct reply reply, struct jg_cause *cause) {
    static const struct jg_link_ops ops = {.ready = link_ready, .ended = link_ended};
    struct jg_span number = destination.name;
    if (!jg_span_skip(&number, front->identity.connection_id) || !jg_span_starts(number, JG_LITERAL(":")) ||
        jg_table_find(&front->temporaries, destination.name))
        return jg_fail(cause, JG_FAULT_DESTINATION,
                       "a temporary destination is named after its connection, and only once");
    if (!check_room(front, &front->temporaries, "temporary destinations", cause)) return false;
    struct temporary *temporary = calloc(1, sizeof *temporary);
    if (!temporary) return jg_no_memory(cause);
    *temporary = (struct temporary){
        .front = front, .destination = {destination.kind, jg_span_copy(destination.name)}, .reply = reply};
    /* What follows in a replay may need its address. */
    front->holds++;
    if (temporary->destination.name.at || jg_no_memory(cause))
        temporary->link =
            jg_broker_open(front->broker, &(struct jg_want){.purpose = JG_FOR_TEMPORARY, .destination = destination},
                           &ops, temporary, cause);
    if (!temporary->link) {
        temporary_free(temporary, false);
        return false;
    }
    jg_table_add(&front->temporaries, &temporary->entry, temporary->destination.name);
    jg_list_append(&front->temporary_list, &temporary->node);
    return true;
}

bool handle_destination_info(struct front *front, const struct ow_command *command, struct jg_cause *cause) {
    const struct ow_destination_info *info = &command->destination_info;
    struct jg_destination destination;
    if (!read_destination(front, info->destination, &destination, cause)) return false;
    if (!jg_kind_is_temporary(destination.kind))
        return info->remove
                   ? jg_fail(cause, JG_FAULT_UNSUPPORTED, "queues and topics are deleted with the broker's own tools")
                   : answer_when_open(front, destination, reply_to(command), NULL, cause);

    struct temporary *temporary = find(front, destination);
    if (!temporary && !info->remove) return create(front, destination, reply_to(command), cause);
    if (!temporary && !jg_span_starts(destination.name, front->identity.connection_id))
        return jg_fail(cause, JG_FAULT_DESTINATION, "only its own connection may delete a temporary destination");
    if (temporary && info->remove) temporary_free(temporary, true);
    answer(front, reply_to(command), NULL);
    return true;
}

static bool needs_alias(const struct front *front, struct jg_destination destination) {
    return jg_kind_is_temporary(destination.kind) && !jg_broker_names_temporaries(front->broker) &&
           !jg_span_starts(destination.name, JG_LITERAL(JG_VERBATIM));
}

static bool find_alias(struct front *front, struct jg_destination *destination) {
    struct directory_cache *cache = &front->last_temporary;
    if (!directory_find(&front->shared->directory, destination->name, false, cache) || !cache->alias.size) return false;
    destination->name = jg_buffer_span(&cache->alias);
    return true;
}

bool resolve_temporary(struct front *front, struct jg_destination *destination, struct jg_cause *cause) {
    struct jg_destination given = *destination;
    return !needs_alias(front, given) || (find_alias(front, destination) && !front->last_temporary.removed) ||
           jg_fail(cause, JG_FAULT_DESTINATION, "%s%.*s does not exist", jg_kind_prefix(given.kind),
                   JG_SHOW(given.name));
}

static struct front *front_of(const struct jg_addressing *addressing) {
    return JG_CONTAINER(addressing, struct front, addressing);
}

static void write_address(const struct jg_addressing *self, struct jg_destination destination, struct jg_buffer *out) {
    struct front *front = front_of(self);
    if (needs_alias(front, destination)) (void)find_alias(front, &destination);
    jg_broker_write_address(front->broker, destination, out);
}

static bool read_address(const struct jg_addressing *self, struct jg_span address, enum jg_kind hint,
                         struct jg_arena *arena, struct jg_destination *out) {
    struct front *front = front_of(self);
    if (!jg_broker_read_address(front->broker, address, hint, arena, out)) return false;
    if (jg_kind_is_temporary(out->kind) && !jg_broker_names_temporaries(front->broker) &&
        directory_find(&front->shared->directory, out->name, true, &front->last_temporary))
        out->name = jg_arena_copy(arena, jg_buffer_span(&front->last_temporary.name));
    return out->name.at;
}

void addressing_init(struct front *front) {
    front->addressing = (struct jg_addressing){write_address, read_address};
    front->translation.addressing = &front->addressing;
}

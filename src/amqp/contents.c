#include "contents.h"

/* A link keeps its Attach, and the answer to it, for life. */
enum { MOST_VALUES = 500, MOST_ATTACH_VALUES = 200, VALUE_COST = 140 };
/* Proton builds an outcome for each delivery in a disposition's range. The usual ones cost less than the first. */
enum { CHEAP_OUTCOME = 3 * 1024, MOST_OUTCOMES = 1024 * 1024 };
enum attach_field { SOURCE = 5, TARGET, UNSETTLED };

struct walk {
    size_t values, most;
    struct jg_cause *cause;
};

/* Proton takes an array's second descriptor for an element. */
static bool plain_descriptor(struct jg_span descriptor) {
    struct jg_reader reader = jg_reader_of(descriptor);
    struct amqp_value value;
    return !descriptor.at || (amqp_read(&reader, &value) && !reader.left && !value.descriptor.at &&
                              (value.type == AMQP_ULONG || value.type == AMQP_SYMBOL));
}

/* Some clients write an empty array without a type. Proton stops decoding there, so nothing else may depend on it. */
static bool is_decodable(const struct amqp_value *item, bool apart) {
    bool typeless = item->type == AMQP_ARRAY && !item->bytes.size;
    return plain_descriptor(item->descriptor) && (!typeless || (apart && !item->descriptor.at));
}

/* `apart` says that Proton decodes each item separately, as it does a performative's and a terminus's. */
static bool check_items(struct walk *walk, const struct amqp_value *compound, bool is_attach, bool apart) {
    struct amqp_items items = amqp_items_of(compound);
    struct amqp_value item;
    if (compound->count > compound->bytes.size + 1)
        return jg_fail(walk->cause, JG_FAULT_LIMIT, "an array of more values than bytes");
    bool sound = plain_descriptor(items.descriptor);
    for (uint32_t index = 0; sound && amqp_next(&items, &item); index++) {
        if (++walk->values > walk->most)
            return jg_fail(walk->cause, JG_FAULT_LIMIT, "a frame whose fields hold more than %zu values", walk->most);
        sound = is_decodable(&item, apart);
        if (!sound || item.type < AMQP_LIST || (is_attach && index == UNSETTLED)) continue; /* Proton skips that one */
        bool is_terminus = is_attach && (index == SOURCE || index == TARGET) && item.type == AMQP_LIST;
        if (!check_items(walk, &item, false, is_terminus)) return false;
    }
    return (sound && !items.reader.failed) || jg_fail(walk->cause, JG_FAULT_PROTOCOL, "a malformed frame");
}

static bool check_range(const struct walk *walk, const struct amqp_value *disposition) {
    enum { FIRST = 1, LAST };
    struct amqp_value fields[LAST + 1];
    size_t cost = disposition->bytes.size + walk->values * VALUE_COST;
    if (cost <= CHEAP_OUTCOME || !amqp_read_fields(disposition, fields, JG_COUNT(fields)) ||
        fields[LAST].type != AMQP_UINT)
        return true;
    bool has_first = fields[FIRST].type == AMQP_UINT && !fields[FIRST].descriptor.at;
    uint32_t others = (uint32_t)fields[LAST].natural - (has_first ? (uint32_t)fields[FIRST].natural : 0);
    return others <= MOST_OUTCOMES / cost ||
           jg_fail(walk->cause, JG_FAULT_LIMIT, "a disposition whose outcomes add up to more than 1 MiB");
}

bool jg_contents_check(uint64_t code, const struct amqp_value *fields, struct jg_cause *cause) {
    struct walk walk = {.most = code == ATTACH ? MOST_ATTACH_VALUES : MOST_VALUES, .cause = cause};
    return check_items(&walk, fields, code == ATTACH, true) && (code != DISPOSITION || check_range(&walk, fields));
}

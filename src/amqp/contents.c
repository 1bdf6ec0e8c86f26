#include "contents.h"

enum { MOST_VALUES = 500 };
/* Proton copies an outcome to each delivery in a disposition's range. A short one is no more than a delivery costs. */
enum { SHORT_OUTCOME = 128, MOST_OUTCOME_BYTES = 1024 * 1024 };

struct walk {
    size_t values;
    struct jg_cause *cause;
};

/* Proton takes an array's second descriptor for an element. */
static bool plain_descriptor(struct jg_span descriptor) {
    struct jg_reader reader = jg_reader_of(descriptor);
    struct amqp_value value;
    return !descriptor.at || (amqp_read(&reader, &value) && !reader.left && !value.descriptor.at &&
                              (value.type == AMQP_ULONG || value.type == AMQP_SYMBOL));
}

/* `apart` says that Proton reads each item by itself. So it does with the items of those whose bits are in `termini`.
 */
static bool check_items(struct walk *walk, const struct amqp_value *compound, uint32_t termini, bool apart) {
    struct amqp_items items = amqp_items_of(compound);
    struct amqp_value item;
    bool sound = plain_descriptor(items.descriptor);
    for (uint32_t index = 0; sound && amqp_next(&items, &item); index++) {
        if (++walk->values > MOST_VALUES)
            return jg_fail(walk->cause, JG_FAULT_LIMIT, "a frame whose fields hold more than %d values", MOST_VALUES);
        /* Some clients write an empty array without a type. Unless it reads that apart, Proton takes the next byte. */
        sound = plain_descriptor(item.descriptor) && (apart || item.type != AMQP_ARRAY || item.bytes.size);
        bool is_terminus = index < 32 && (termini >> index & 1) && item.type == AMQP_LIST;
        if (sound && item.type >= AMQP_LIST && !check_items(walk, &item, 0, is_terminus)) return false;
    }
    return (sound && !items.reader.failed) || jg_fail(walk->cause, JG_FAULT_PROTOCOL, "a malformed frame");
}

static bool check_range(const struct amqp_value *disposition, struct jg_cause *cause) {
    enum { FIRST = 1, LAST };
    struct amqp_value fields[LAST + 1];
    if (disposition->bytes.size <= SHORT_OUTCOME || !amqp_read_fields(disposition, fields, JG_COUNT(fields)) ||
        fields[LAST].type != AMQP_UINT)
        return true;
    uint32_t first =
        fields[FIRST].type == AMQP_UINT && !fields[FIRST].descriptor.at ? (uint32_t)fields[FIRST].natural : 0;
    uint32_t others = (uint32_t)fields[LAST].natural - first;
    return others <= MOST_OUTCOME_BYTES / disposition->bytes.size ||
           jg_fail(cause, JG_FAULT_LIMIT, "a disposition whose outcomes add up to more than 1 MiB");
}

bool jg_contents_check(uint64_t code, const struct amqp_value *fields, struct jg_cause *cause) {
    enum { SOURCE = 5, TARGET };
    struct walk walk = {.cause = cause};
    return check_items(&walk, fields, code == ATTACH ? 1U << SOURCE | 1U << TARGET : 0, true) &&
           (code != DISPOSITION || check_range(fields, cause));
}

#include "codec.h"
#include "layout.h"

/* An advisory holds a message that may be an advisory about a consumer with a filter: real nesting ends there. */
enum { MAX_DEPTH = 6 };

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static struct walk read_command(struct jg_reader in, int version, int depth, struct ow_command *command) {
    struct walk walk = {.in = in, .version = version, .depth = depth};
    command_fields(READ, &walk, command);
    return walk;
}

struct jg_reader ow_skip_structure(struct jg_reader in, int version, int depth, uint8_t type) {
    struct walk walk = {.in = in, .version = version, .depth = depth};
    if (depth > MAX_DEPTH) {
        jg_reader_fail(&walk.in);
    } else if (type >= OW_QUEUE && type <= OW_TEMP_TOPIC) {
        unused_string(READ, &walk);
    } else if (type == OW_MESSAGE_ID) {
        message_id_fields(READ, &walk, NULL, &(struct ow_message_id){0});
    } else if (type == OW_LOCAL_TRANSACTION_ID || type == OW_XA_TRANSACTION_ID || type >= OW_CONNECTION_ID) {
        id_fields(READ, &walk, type, &(struct ow_id){0});
    } else if (type == OW_NETWORK_BRIDGE_FILTER) {
        if (version < 10) unused(READ, &walk, 4);
        unused_structure(READ, &walk, OW_BROKER_ID, OW_BROKER_ID);
        if (version >= 10) unused(READ, &walk, 4 + 4);
    } else {
        walk = read_command(in, version, depth, &(struct ow_command){.type = type});
    }
    return walk.in;
}
// NOLINTEND(misc-no-recursion)

bool ow_decode(struct jg_span frame, int version, struct ow_command *command, struct jg_cause *cause) {
    struct walk walk = {.in = jg_reader_of(frame)};
    command->type = jg_read_u8(&walk.in);
    command->id = 0;
    command->response_required = false;
    if (command->type == OW_WIRE_FORMAT_INFO) return ow_read_wire_format(&walk.in, &command->wire_format_info, cause);
    if (command->type != OW_NULL) walk = read_command(walk.in, version, 0, command);
    if (!walk.in.failed && !walk.in.left) return true;
    const char *name = ow_command_name(command->type);
    const char *problem = walk.in.failed ? "a field runs past its end or is nested wrongly" : "bytes are left over";
    return jg_fail(cause, JG_FAULT_PROTOCOL, "malformed OpenWire %s (type %u, version %d): %s", name ? name : "frame",
                   command->type, version, walk.problem ? walk.problem : problem);
}

bool ow_decode_head(struct jg_span part, int version, struct ow_command *command) {
    struct jg_reader in = jg_reader_of(part);
    command->type = jg_read_u8(&in);
    if (!read_command(in, version, 0, command).reached_content) return false;
    bool sent = ow_is_message(command->type);
    struct ow_message *wire = sent ? &command->message : &command->message_dispatch.message;
    wire->content = wire->properties = JG_ABSENT;
    return wire->id.type && (!sent || (wire->producer.type && wire->destination.type));
}

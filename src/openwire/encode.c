#include "codec.h"
#include "layout.h"

void ow_encode(struct jg_buffer *out, int version, const struct ow_command *command) {
    if (command->type == OW_WIRE_FORMAT_INFO) {
        size_t start = out->size;
        jg_write_u32(out, 0);
        jg_write_u8(out, command->type);
        ow_write_wire_format(out, &command->wire_format_info);
        jg_patch_u32(out, start, (uint32_t)(out->size - start - 4));
        return;
    }
    struct ow_command *fields = (struct ow_command *)command; /* only the READ pass changes it */
    struct walk walk = {.version = version, .size = 1};
    if (command->type != OW_NULL) command_fields(MEASURE, &walk, fields);
    if (walk.problem || walk.size > INT32_MAX) {
        out->failed = true;
        return;
    }
    walk.to = jg_buffer_extend(out, 4 + walk.size);
    if (!walk.to) return;
    (void)unsigned_number(WRITE, &walk, walk.size, 4);
    (void)unsigned_number(WRITE, &walk, command->type, 1);
    if (command->type != OW_NULL) command_fields(WRITE, &walk, fields);
}

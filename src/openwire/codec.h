/* What the files of the command codec share. */
#pragma once

#include "jmsgate/openwire.h"
#include "jmsgate/reader.h"

/* Both work on what follows the type byte. */
JG_CHECKED bool ow_read_wire_format(struct jg_reader *in, struct ow_wire_format_info *info, struct jg_cause *cause);
void ow_write_wire_format(struct jg_buffer *out, const struct ow_wire_format_info *info);

/* Reads the fields that come before the content from the first part of a message or dispatch frame. */
JG_CHECKED bool ow_decode_head(struct jg_span part, int version, struct ow_command *command);

#include "valkey_script.h"

/* ARGV[1] is a batch. With ARGV[2] the call is a heartbeat instead: it proves that the server takes writes, and returns
 * a mark that changes only when the server has lost its data. docs/duplicates.md describes the keys. */
const char jg_valkey_script[] =
    "local call, batch, prefix = redis.call, ARGV[1], 'jmsgate:1:'\n"
    "if ARGV[2] then\n"
    "  local mark = call('GET', prefix .. 'mark') or ARGV[2]\n"
    "  call('SET', prefix .. 'mark', mark, 'PX', '604800000')\n"
    "  return mark\n"
    "end\n"
    /* A producer is {highest number forgotten, first, last, first, last, ...}, read and written once per batch. */
    "local producers, windows = {}, {}\n"
    "local function ranges(key)\n"
    "  local found = producers[key]\n"
    "  if not found then\n"
    "    local packed = call('GET', prefix .. 'producer:' .. key)\n"
    "    found = packed and cmsgpack.unpack(packed) or {0}\n"
    "    producers[key] = found\n"
    "  end\n"
    "  return found\n"
    "end\n"
    /* The index of the last range that starts at or before the number, or 0. */
    "local function search(set, number)\n"
    "  local i = #set - 1\n"
    "  while i > 0 and set[i] > number do i = i - 2 end\n"
    "  return i\n"
    "end\n"
    "local function add(set, number)\n"
    "  local i = search(set, number)\n"
    "  if i > 0 and set[i + 1] >= number then return end\n"
    "  local extends, precedes = i > 0 and set[i + 1] == number - 1, set[i + 2] == number + 1\n"
    "  if extends and precedes then table.remove(set, i + 1) table.remove(set, i + 1)\n"
    "  elseif extends then set[i + 1] = number\n"
    "  elseif precedes then set[i + 2] = number\n"
    "  else table.insert(set, i + 2, number) table.insert(set, i + 2, number) end\n"
    "  if #set > 1025 then\n"
    "    table.remove(set, 2)\n"
    "    set[1] = math.max(set[1], table.remove(set, 2))\n"
    "  end\n"
    "end\n"
    "local function judge(name, key, sequence)\n"
    "  if sequence > 0 then\n"
    "    local set = ranges(key)\n"
    "    local i = search(set, sequence)\n"
    "    if i > 0 and set[i + 1] >= sequence then return 'D' end\n"
    "    if sequence <= set[1] then return 'U' end\n"
    "  end\n"
    "  local value = call('GET', name)\n"
    "  return not value and 'F' or value == '1' and 'D' or 'B'\n"
    "end\n"
    "local verdicts, wanted, start, busy, at = {}, {}, 1, false, 1\n"
    "while at <= #batch do\n"
    "  local code, ends, key, sequence, token, ms, name\n"
    "  code, ends, key, sequence, token, ms, name, at = struct.unpack('>c1Bc32I8c8ss', batch, at)\n"
    "  if code == 'r' or code == 'p' then\n"
    "    local verdict = judge(name, key, sequence)\n"
    "    if code == 'p' then verdict = verdict == 'D' and 'D' or 'F'\n"
    "    elseif verdict == 'F' then wanted[#wanted + 1] = name wanted[#wanted + 1] = token end\n"
    "    busy = busy or verdict == 'B'\n"
    "    verdicts[#verdicts + 1] = verdict\n"
    "    if ends == 1 then\n"
    "      for i = #wanted - 1, 1, -2 do\n"
    "        if not busy then call('SET', wanted[i], wanted[i + 1], 'PX', ms) end\n"
    "        wanted[i + 1], wanted[i] = nil, nil\n"
    "      end\n"
    "      for i = start, busy and #verdicts or 0 do\n"
    "        if verdicts[i] == 'F' then verdicts[i] = 'N' end\n"
    "      end\n"
    "      start, busy = #verdicts + 1, false\n"
    "    end\n"
    "  elseif code == 'c' and sequence > 0 then\n"
    "    add(ranges(key), sequence)\n"
    "    windows[key] = math.max(windows[key] or 0, tonumber(ms))\n"
    "    call('DEL', name)\n"
    "  else\n"
    "    local value = call('GET', name)\n"
    "    if code == 'c' and value ~= '1' then call('SET', name, '1', 'PX', ms)\n"
    "    elseif code == 'x' and value == token then call('DEL', name)\n"
    "    elseif code == 'n' and (value == token or not value) then call('SET', name, token, 'PX', ms) end\n"
    "  end\n"
    "end\n"
    "for key, window in pairs(windows) do\n"
    "  local name = prefix .. 'producer:' .. key\n"
    "  local ms = string.format('%d', math.max(window, call('PTTL', name)))\n"
    "  call('SET', name, cmsgpack.pack(producers[key]), 'PX', ms)\n"
    "end\n"
    "return table.concat(verdicts)\n";

static void write_hex(struct jg_buffer *batch, const struct jg_key *key) {
    uint8_t *to = jg_buffer_extend(batch, 2 * sizeof key->bytes);
    for (size_t i = 0; to && i < sizeof key->bytes; i++) {
        *to++ = (uint8_t) "0123456789abcdef"[key->bytes[i] >> 4];
        *to++ = (uint8_t) "0123456789abcdef"[key->bytes[i] & 15];
    }
}

static void write_decimal(struct jg_buffer *batch, uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    jg_write(batch, digits + start, sizeof digits - start);
}

/* Names and durations are spelt out here, because the server's one thread serves the whole fleet. */
void jg_operation_write(struct jg_buffer *batch, const struct jg_operation *operation, uint64_t now) {
    uint64_t ms = JG_LEASE_MS;
    if (operation->code == JG_OP_CONFIRM) ms = operation->expiry > now ? operation->expiry - now : 1;
    jg_write_u8(batch, operation->code);
    jg_write_u8(batch, operation->ends_request);
    write_hex(batch, &operation->key);
    jg_write_u64(batch, operation->sequence);
    jg_write_u64(batch, operation->token);
    write_decimal(batch, ms);
    jg_write_u8(batch, 0);
    jg_write_span(batch, operation->sequence ? JG_LITERAL("jmsgate:1:sending:") : JG_LITERAL("jmsgate:1:id:"));
    write_hex(batch, &operation->key);
    if (operation->sequence) {
        jg_write_u8(batch, ':');
        write_decimal(batch, operation->sequence);
    }
    jg_write_u8(batch, 0);
}

enum jg_verdict jg_verdict_from_letter(char letter) {
    switch (letter) {
    case 'F': return JG_VERDICT_FIRST;
    case 'D': return JG_VERDICT_DUPLICATE;
    case 'B': return JG_VERDICT_BUSY;
    case 'N': return JG_VERDICT_NONE;
    default: return JG_VERDICT_UNKNOWN;
    }
}

#include "store/flows.h"

#include "base/array.h"

#define LARGEST_SHARE 0xfffU
#define LARGEST_SHIFT 52

enum field {
    LABEL,
    PORTS,
    PATHS,
    RETRANSMITS,
    FLAGS,
    FIELD_COUNT
};

static const size_t widths[FIELD_COUNT] = {4, 4, 2, 4, 1};

static uint32_t field_of(const struct fs_flow *flow, enum field field)
{
    const uint32_t values[FIELD_COUNT] = {
        flow->label, (uint32_t)flow->src_port << 16 | flow->dst_port,
        (uint32_t)flow->src_path << 8 | flow->dst_path, flow->retransmits, flow->flags};
    return values[field];
}

static void set_field(struct fs_flow *flow, enum field field, uint32_t value)
{
    switch (field) {
    case LABEL:
        flow->label = value;
        break;
    case PORTS:
        flow->src_port = (uint16_t)(value >> 16);
        flow->dst_port = (uint16_t)value;
        break;
    case PATHS:
        flow->src_path = (uint8_t)(value >> 8);
        flow->dst_path = (uint8_t)value;
        break;
    case RETRANSMITS:
        flow->retransmits = value;
        break;
    default:
        flow->flags = (uint8_t)value;
    }
}

static uint32_t usual_label(const struct fs_reading *reading, size_t flow)
{
    return reading->flow_label ? reading->flow_label + (uint32_t)flow : 0;
}

static bool is_usual(const struct fs_reading *reading, enum field field)
{
    for (size_t i = 0; i < reading->flow_count; i++)
        if (field_of(&reading->flows[i], field) != (field == LABEL ? usual_label(reading, i) : 0))
            return false;
    return true;
}

static size_t shares_end(size_t count)
{
    return 2 + (3 * count + 1) / 2;
}

static void pack_shares(const struct fs_reading *reading, uint8_t *packed)
{
    uint8_t shift = 0;
    for (size_t i = 0; i < reading->flow_count; i++)
        while (reading->flows[i].bytes >> shift > LARGEST_SHARE)
            shift++;
    packed[0] = reading->flow_count;
    packed[1] = shift;
    for (size_t i = 0; i < reading->flow_count; i++) {
        uint64_t bytes = reading->flows[i].bytes;
        uint64_t nearest = shift ? ((bytes >> (shift - 1)) + 1) / 2 : bytes;
        unsigned share = bytes ? (unsigned)FS_CLAMP(nearest, 1, LARGEST_SHARE) : 0;
        uint8_t *at = &packed[2 + 3 * i / 2];
        at[0] = (uint8_t)(i % 2 ? at[0] | share >> 8 : share >> 4);
        at[1] = (uint8_t)(i % 2 ? share : share << 4);
    }
}

size_t fs_flows_pack(const struct fs_reading *reading, uint8_t packed[FS_PACKED_FLOWS_SIZE])
{
    if (reading->flow_count == 0)
        return 0;
    pack_shares(reading, packed);
    size_t mask_at = shares_end(reading->flow_count);
    size_t length = mask_at + 1;
    packed[mask_at] = 0;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (is_usual(reading, field))
            continue;
        packed[mask_at] |= (uint8_t)(1U << field);
        for (size_t i = 0; i < reading->flow_count; i++)
            for (size_t byte = widths[field]; byte-- > 0;)
                packed[length++] = (uint8_t)(field_of(&reading->flows[i], field) >> 8 * byte);
    }
    return packed[mask_at] ? length : mask_at;
}

bool fs_flows_unpack(const uint8_t *packed, size_t length, struct fs_reading *reading,
                     struct fs_flow flows[FS_MAX_FLOWS])
{
    if (length == 0)
        return true;
    size_t count = packed[0];
    size_t next = shares_end(count);
    if (count > FS_MAX_FLOWS || length < next || packed[1] > LARGEST_SHIFT)
        return false;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = &packed[2 + 3 * i / 2];
        uint64_t share = ((unsigned)at[0] << 8 | at[1]) >> (i % 2 ? 0 : 4) & LARGEST_SHARE;
        flows[i] = (struct fs_flow){.bytes = share << packed[1], .label = usual_label(reading, i)};
    }
    unsigned mask = next < length ? packed[next++] : 0;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (!(mask >> field & 1))
            continue;
        if (length - next < count * widths[field])
            return false;
        for (size_t i = 0; i < count; i++) {
            uint32_t value = 0;
            for (size_t byte = 0; byte < widths[field]; byte++)
                value = value << 8 | packed[next++];
            set_field(&flows[i], field, value);
        }
    }
    reading->flows = flows;
    reading->flow_count = (uint8_t)count;
    return next == length;
}

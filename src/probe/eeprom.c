#include "probe/eeprom.h"

#include <math.h>
#include <string.h>

#define TEXT_BYTES 16

/* Bytes are numbered as in the standards: the page in view fills 128 to 255. */
struct memory {
    fs_eeprom_reader *read;
    void *context;
    uint8_t bytes[2 * FS_EEPROM_HALF];
};

typedef double unit(const uint8_t *word);

static bool turn_to(struct memory *memory, uint8_t page)
{
    return memory->read(memory->context, (struct fs_eeprom_place){FS_MODULE_ADDRESS, page, true},
                        memory->bytes + FS_EEPROM_HALF);
}

static double dbm(const uint8_t *word)
{
    unsigned tenth_microwatts = (unsigned)word[0] << 8 | word[1];
    return 10 * log10((tenth_microwatts ? tenth_microwatts : 1) / 10000.0);
}

static double celsius(const uint8_t *word)
{
    return (word[0] < 128 ? word[0] : word[0] - 256) + word[1] / 256.0;
}

static void take_text(char text[TEXT_BYTES + 1], const uint8_t *field)
{
    size_t length = 0;
    for (size_t i = 0; i < TEXT_BYTES && field[i]; i++)
        text[length++] = (char)(field[i] >= ' ' && field[i] <= '~' ? field[i] : '?');
    while (length > 0 && text[length - 1] == ' ')
        length--;
    text[length] = '\0';
}

static void take_label(struct fs_module *module, const uint8_t *bytes, size_t vendor, size_t part,
                       size_t serial)
{
    take_text(module->vendor, bytes + vendor);
    take_text(module->part, bytes + part);
    take_text(module->serial, bytes + serial);
}

static void take_values(struct fs_monitor *monitor, unit *convert, const uint8_t *words,
                        size_t count)
{
    monitor->count = count;
    for (size_t i = 0; i < count; i++)
        monitor->values[i] = convert(words + 2 * i);
}

/* Stored as high alarm, low alarm, high warning, low warning. Blank or jumbled ones are none. */
static void take_limits(struct fs_monitor *monitor, unit *convert, const uint8_t *words)
{
    double *limits = monitor->limits;
    limits[0] = convert(words + 2);
    limits[1] = convert(words + 6);
    limits[2] = convert(words + 4);
    limits[3] = convert(words);
    monitor->has_limits = limits[0] <= limits[1] && limits[1] < limits[2] && limits[2] <= limits[3];
}

static void take_all_limits(struct fs_module *module, const uint8_t *bytes, size_t temperature,
                            size_t rx, size_t tx)
{
    take_limits(&module->temperature, celsius, bytes + temperature);
    take_limits(&module->rx, dbm, bytes + rx);
    take_limits(&module->tx, dbm, bytes + tx);
}

static bool decode_sfp(struct memory *memory, struct fs_module *module)
{
    uint8_t *bytes = memory->bytes;
    take_label(module, bytes, 20, 40, 68);
    bool monitored = bytes[92] & 0x40;
    bool needs_calibration = bytes[92] & 0x10;
    struct fs_eeprom_place diagnostics = {.address = FS_SFP_DIAGNOSTICS_ADDRESS};
    if (!monitored || needs_calibration || !memory->read(memory->context, diagnostics, bytes))
        return true;
    take_values(&module->temperature, celsius, bytes + 96, 1);
    take_values(&module->tx, dbm, bytes + 102, 1);
    take_values(&module->rx, dbm, bytes + 104, 1);
    take_all_limits(module, bytes, 0, 32, 24);
    return true;
}

static bool decode_sff8636(struct memory *memory, struct fs_module *module)
{
    const uint8_t *bytes = memory->bytes;
    if (!turn_to(memory, 0))
        return false;
    take_label(module, bytes, 148, 168, 196);
    bool copper = bytes[147] >> 4 >= 10;
    bool flat = bytes[2] & 0x04;
    if (copper)
        return true;
    take_values(&module->temperature, celsius, bytes + 22, 1);
    take_values(&module->rx, dbm, bytes + 34, 4);
    take_values(&module->tx, dbm, bytes + 50, 4);
    if (!flat && turn_to(memory, 3))
        take_all_limits(module, bytes, 128, 176, 192);
    return true;
}

static bool decode_cmis(struct memory *memory, struct fs_module *module)
{
    const uint8_t *bytes = memory->bytes;
    if (!turn_to(memory, 0))
        return false;
    take_label(module, bytes, 129, 148, 166);
    bool flat = bytes[2] & 0x80;
    if (flat)
        return true;
    take_values(&module->temperature, celsius, bytes + 14, 1);
    uint8_t advertised = turn_to(memory, 1) ? bytes[160] : 0;
    if (advertised & 0x06 && turn_to(memory, 0x11)) {
        take_values(&module->tx, dbm, bytes + 154, advertised & 0x02 ? FS_MAX_LANES : 0);
        take_values(&module->rx, dbm, bytes + 186, advertised & 0x04 ? FS_MAX_LANES : 0);
    }
    if (turn_to(memory, 2))
        take_all_limits(module, bytes, 128, 192, 176);
    return true;
}

bool fs_eeprom_decode(fs_eeprom_reader *read, void *context, struct fs_module *module)
{
    struct memory memory = {.read = read, .context = context};
    memset(module, 0, sizeof *module);
    if (!read(context, (struct fs_eeprom_place){.address = FS_MODULE_ADDRESS}, memory.bytes))
        return false;
    switch (memory.bytes[0]) {
    case 0x03:
        return decode_sfp(&memory, module);
    case 0x0c:
    case 0x0d:
    case 0x11:
        return decode_sff8636(&memory, module);
    case 0x18:
    case 0x19:
    case 0x1b:
    case 0x1e:
    case 0x1f:
        return decode_cmis(&memory, module);
    default:
        return false;
    }
}

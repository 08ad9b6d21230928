/* Module memory of any content, in which any page may be missing. */
#include <math.h>
#include <string.h>

#include "fuzz.h"
#include "probe/eeprom.h"

struct input {
    const uint8_t *data;
    size_t size;
};

/* Each read takes one byte that says whether it succeeds, and then the half page. */
static bool read_next(void *context, struct fs_eeprom_place place, uint8_t bytes[FS_EEPROM_HALF])
{
    struct input *input = context;
    REQUIRE(place.upper || place.page == 0);
    if (input->size < 1 + FS_EEPROM_HALF)
        return false;
    bool readable = *input->data != 0xff;
    memcpy(bytes, input->data + 1, FS_EEPROM_HALF);
    input->data += 1 + FS_EEPROM_HALF;
    input->size -= 1 + FS_EEPROM_HALF;
    return readable;
}

static void check_text(const char *text, size_t size)
{
    REQUIRE(strnlen(text, size) < size);
    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
}

static void check_monitor(const struct fs_monitor *monitor)
{
    REQUIRE(monitor->count <= FS_MAX_LANES);
    for (size_t i = 0; i < monitor->count; i++)
        REQUIRE(fabs(monitor->values[i]) <= 128);
    for (size_t i = 1; monitor->has_limits && i < 4; i++)
        REQUIRE(monitor->limits[i - 1] <= monitor->limits[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct fs_module module;
    if (!fs_eeprom_decode(read_next, &input, &module))
        return 0;
    check_text(module.vendor, sizeof module.vendor);
    check_text(module.part, sizeof module.part);
    check_text(module.serial, sizeof module.serial);
    check_monitor(&module.rx);
    check_monitor(&module.tx);
    check_monitor(&module.temperature);
    return 0;
}

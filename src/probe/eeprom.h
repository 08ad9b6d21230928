/* Decodes a pluggable module's memory: SFP, SFF-8636 and CMIS. */
#ifndef FS_PROBE_EEPROM_H
#define FS_PROBE_EEPROM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FS_EEPROM_HALF 128
#define FS_MODULE_ADDRESS 0x50
#define FS_SFP_DIAGNOSTICS_ADDRESS 0x51
#define FS_MAX_LANES 8

/* Half a page: the lower one, which all pages share, or the upper one of `page`. */
struct fs_eeprom_place {
    uint8_t address, page;
    bool upper;
};

/* Its number in the flat image, in which an SFP's diagnostics follow the first 256 bytes. */
static inline uint32_t fs_eeprom_half(struct fs_eeprom_place place)
{
    return place.address == FS_SFP_DIAGNOSTICS_ADDRESS ? 2U : place.page + place.upper + 0U;
}

typedef bool fs_eeprom_reader(void *context, struct fs_eeprom_place place,
                              uint8_t bytes[FS_EEPROM_HALF]);

/* In dBm or degrees Celsius. No light at all reads as -40 dBm. */
struct fs_monitor {
    double values[FS_MAX_LANES];
    size_t count; /* 0 where the module does not measure this */
    bool has_limits;
    double limits[4]; /* rising: low alarm, low warning, high warning, high alarm */
};

struct fs_module {
    char vendor[17], part[17], serial[17]; /* printable ASCII */
    struct fs_monitor rx, tx, temperature;
};

/* False if there is no module of a known kind. Pages that cannot be read are left out. */
bool fs_eeprom_decode(fs_eeprom_reader *read, void *context, struct fs_module *module);

#endif

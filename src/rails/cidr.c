#include "rails/cidr.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static const struct fs_cidr all_ipv4 = {.address = {[10] = 0xff, [11] = 0xff}, .bits = 96};

bool fs_cidr_parse(const char *text, struct fs_cidr *cidr)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/");
    if (length >= sizeof address)
        return false;
    memcpy(address, text, length);

    struct fs_cidr parsed = all_ipv4;
    if (inet_pton(AF_INET, address, parsed.address + 12) != 1) {
        parsed.bits = 0;
        if (inet_pton(AF_INET6, address, parsed.address) != 1)
            return false;
    }
    if (text[length]) {
        const char *prefix = text + length + 1;
        size_t digits = strspn(prefix, "0123456789");
        if (digits == 0 || digits > 3 || prefix[digits])
            return false;
        parsed.bits += (uint32_t)strtoul(prefix, NULL, 10);
    } else {
        parsed.bits = 128;
    }
    if (parsed.bits > 128)
        return false;
    *cidr = parsed;
    return true;
}

bool fs_cidr_contains(const struct fs_cidr *cidr, const uint8_t address[16])
{
    uint32_t whole = cidr->bits / 8, rest = cidr->bits % 8;
    return memcmp(cidr->address, address, whole) == 0 &&
           (rest == 0 || (cidr->address[whole] ^ address[whole]) >> (8 - rest) == 0);
}

#include "base/address.h"

#include <arpa/inet.h>
#include <string.h>

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

bool fs_address_is_ipv4(const uint8_t address[16])
{
    return memcmp(address, ipv4_prefix, sizeof ipv4_prefix) == 0;
}

bool fs_address_is_set(const uint8_t address[16])
{
    static const uint8_t none[16];
    return memcmp(address, none, sizeof none) != 0;
}

void fs_address_text(const uint8_t address[16], char text[64])
{
    bool ipv4 = fs_address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, ipv4 ? address + 12 : address, text, 64);
}

bool fs_address_parse(const char *text, uint8_t address[16])
{
    memcpy(address, ipv4_prefix, sizeof ipv4_prefix);
    return inet_pton(AF_INET, text, address + 12) == 1 || inet_pton(AF_INET6, text, address) == 1;
}

/* IP addresses in 16 bytes. IPv4 is held as ::ffff:a.b.c.d, the form that it has in a GID. */
#ifndef FS_BASE_ADDRESS_H
#define FS_BASE_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

bool fs_address_is_ipv4(const uint8_t address[16]);
bool fs_address_is_set(const uint8_t address[16]); /* all zero stands for none */
void fs_address_text(const uint8_t address[16], char text[64]);
bool fs_address_parse(const char *text, uint8_t address[16]);

#endif

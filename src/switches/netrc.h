/* gNMI wants the login in headers of its own, and libcurl does not give out what it reads. */
#ifndef FS_SWITCHES_NETRC_H
#define FS_SWITCHES_NETRC_H

#include "base/error.h"

struct fs_login {
    char user[256], password[256];
};

/* The host's entry, else the default one, else "". A NULL path is ~/.netrc, which may be absent. */
bool fs_netrc_find(const char *path, const char *host, struct fs_login *login,
                   struct fs_error *error);

#endif

#ifndef FS_SWITCHES_SAY_H
#define FS_SWITCHES_SAY_H

#include "base/error.h"

/* One line on standard error, in which a switch's text stays text. */
void fs_say(const char *format, ...) FS_PRINTF(1, 2);

#endif

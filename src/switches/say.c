#include "switches/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "text/names.h"

void fs_say(const char *format, ...)
{
    char text[sizeof(struct fs_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fs_name_scrub(text);
    fprintf(stderr, "fabsweep-switches: %s\n", text);
}

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void fs_error_set(struct fs_error *error, const char *format, ...)
{
    struct fs_error formatted;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.text, sizeof formatted.text, format, arguments);
    va_end(arguments);
    *error = formatted;
}

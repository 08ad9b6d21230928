/* The caller supplies the buffer; a function that returns false or NULL has filled it. */
#ifndef FS_BASE_ERROR_H
#define FS_BASE_ERROR_H

#include <stdbool.h>

#define FS_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

struct fs_error {
    char text[1024];
};

enum fs_exit_code {
    FS_EXIT_OK = 0,
    FS_EXIT_STRAGGLERS = 1,
    FS_EXIT_USAGE = 2,
    FS_EXIT_ATTENTION = 3,
};

/* The arguments may include error->text itself, to add context. */
void fs_error_set(struct fs_error *error, const char *format, ...) FS_PRINTF(2, 3);

/* For `return FS_FAIL(error, "...")`. */
#define FS_FAIL(error, ...) (fs_error_set((error), __VA_ARGS__), false)
#define FS_NO_MEMORY(error) FS_FAIL((error), "out of memory")

#endif

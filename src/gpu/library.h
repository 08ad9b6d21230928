/* Loads a maker's library at run time, from one of the lists in gpu/makers.h. */
#ifndef FS_GPU_LIBRARY_H
#define FS_GPU_LIBRARY_H

#include <dlfcn.h>

#include "base/error.h"
#include "gpu/makers.h"

#define FS_DECLARE_CALL(required, result, name, parameters) \
    result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */

/* Fills `calls` from `library`, and sets `missing` to a required name that it lacks. */
#define FS_RESOLVE_CALL(required, result, name, parameters)                        \
    calls->name = library ? (__typeof__(calls->name))dlsym(library, #name) : NULL; \
    if ((required) && !calls->name)                                                \
        missing = #name;

/* The first of the names that loads; the list ends with NULL. It stays loaded. */
void *fs_library_open(const char *const *names, struct fs_error *error);

#endif

#include "gpu/library.h"

void *fs_library_open(const char *const *names, struct fs_error *error)
{
    for (const char *const *name = names; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW);
        if (library)
            return library;
        if (name == names)
            fs_error_set(error, "%s", dlerror());
    }
    return NULL;
}

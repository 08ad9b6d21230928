/* A list that is folded into ranges must expand to the same names. */
#include "fuzz.h"

#include <string.h>

#include "text/hostlist.h"

static void check_folding(const struct fs_hostlist *list)
{
    char *folded;
    size_t length;
    FILE *stream = open_memstream(&folded, &length);
    REQUIRE(stream);
    fs_hostlist_print((const char *const *)list->names, list->count, stream);
    REQUIRE(fclose(stream) == 0);
    struct fs_hostlist again = {0};
    struct fs_error error;
    REQUIRE(fs_hostlist_expand(&again, folded, &error) && again.count == list->count);
    for (size_t i = 0; i < list->count; i++)
        REQUIRE(strcmp(list->names[i], again.names[i]) == 0);
    fs_hostlist_clear(&again);
    free(folded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    struct fs_hostlist list = {0};
    struct fs_error error;
    if (fs_hostlist_expand(&list, text, &error))
        check_folding(&list);
    else
        REQUIRE(list.count == 0);
    fs_hostlist_clear(&list);
    free(text);
    return 0;
}

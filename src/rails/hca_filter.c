#include "rails/hca_filter.h"

#include <stdlib.h>
#include <string.h>

struct list {
    bool exclude, exact;
    const char *rest;
};

/* NCCL's rail and plane fields are accepted, so that its variable can be reused, and ignored. */
struct entry {
    const char *text;
    size_t length, name_length;
};

static struct list list_open(const char *filter)
{
    struct list list = {.exclude = *filter == '^'};
    filter += list.exclude;
    list.exact = *filter == '=';
    list.rest = filter + list.exact;
    return list;
}

static bool list_next(struct list *list, struct entry *entry)
{
    list->rest += strspn(list->rest, ", \t");
    *entry = (struct entry){list->rest, strcspn(list->rest, ", \t"), strcspn(list->rest, ":, \t")};
    list->rest += entry->length;
    return entry->length > 0;
}

static bool is_prefix(const struct entry *entry, const char *device)
{
    return strncmp(entry->text, device, entry->name_length) == 0;
}

static bool is_whole_name(const struct entry *entry, const char *device)
{
    return is_prefix(entry, device) && device[entry->name_length] == '\0';
}

static bool allows_port(const struct entry *entry, uint32_t port)
{
    const char *field = entry->text + entry->name_length;
    if (field[0] != ':' || field[1] < '0' || field[1] > '9')
        return true;
    return strtoul(field + 1, NULL, 10) == port;
}

static bool is_well_formed(const struct entry *entry)
{
    size_t colons = 0;
    for (size_t i = entry->name_length; i < entry->length; i++)
        colons += entry->text[i] == ':';
    size_t numbers = strspn(entry->text + entry->name_length, ":0123456789");
    return entry->name_length > 0 && strcspn(entry->text, "^=") >= entry->length && colons <= 3 &&
           entry->name_length + numbers == entry->length;
}

bool fs_hca_filter_check(const char *filter, struct fs_error *error)
{
    if (!filter || !*filter)
        return true;
    struct list list = list_open(filter);
    struct entry entry;
    size_t count = 0;
    for (; list_next(&list, &entry); count++)
        if (!is_well_formed(&entry))
            return FS_FAIL(error,
                           "--hca (or NCCL_IB_HCA): \"%.*s\" is not NAME or NAME:PORT; ^ and = may "
                           "only open the list, in that order, as in ^=mlx5_0,mlx5_1:1",
                           (int)entry.length, entry.text);
    return count > 0 || FS_FAIL(error, "--hca (or NCCL_IB_HCA): \"%s\" names no device", filter);
}

bool fs_hca_filter_selects(const char *filter, const char *device, uint32_t port)
{
    if (!filter || !*filter)
        return true;
    struct list list = list_open(filter);
    for (struct entry entry; list_next(&list, &entry);)
        if ((list.exact ? is_whole_name(&entry, device) : is_prefix(&entry, device)) &&
            allows_port(&entry, port))
            return !list.exclude;
    return list.exclude;
}

bool fs_hca_filter_names(const char *filter, const char *device)
{
    struct list list = list_open(filter ? filter : "");
    for (struct entry entry; !list.exclude && list_next(&list, &entry);)
        if (is_whole_name(&entry, device))
            return true;
    return false;
}

bool fs_hca_filter_overreaches(const char *filter, const char *named, const char *other)
{
    if (!filter)
        return false;
    struct list list = list_open(filter);
    bool reached = false;
    for (struct entry entry; list_next(&list, &entry);) {
        if (is_whole_name(&entry, other))
            return false; /* the user asked for it too */
        reached |= is_whole_name(&entry, named) && is_prefix(&entry, other);
    }
    return reached && !list.exact;
}

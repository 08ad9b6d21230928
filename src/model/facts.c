#include "model/facts.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static struct fs_fact *find(const struct fs_facts *facts, const char *name)
{
    for (size_t i = 0; i < facts->count; i++)
        if (strcmp(facts->items[i].name, name) == 0)
            return &facts->items[i];
    return NULL;
}

bool fs_facts_set(struct fs_facts *facts, const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0)
        return false;

    struct fs_fact *known = find(facts, name);
    if (known) {
        free(known->value);
        known->value = value;
        return true;
    }
    char *own_name = strdup(name);
    if (!own_name || !FS_RESERVE(facts->items, facts->capacity, facts->count + 1)) {
        free(own_name);
        free(value);
        return false;
    }
    facts->items[facts->count++] = (struct fs_fact){own_name, value};
    return true;
}

bool fs_facts_merge(struct fs_facts *facts, const struct fs_facts *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (!fs_facts_set(facts, from->items[i].name, "%s", from->items[i].value))
            return false;
    return true;
}

const char *fs_facts_get(const struct fs_facts *facts, const char *name)
{
    const struct fs_fact *fact = find(facts, name);
    return fact ? fact->value : NULL;
}

double fs_facts_number(const struct fs_facts *facts, const char *name)
{
    const char *text = fs_facts_get(facts, name);
    if (!text)
        return NAN;
    char *end;
    double number = strtod(text, &end);
    return end == text ? NAN : number;
}

bool fs_facts_equal(const struct fs_facts *facts, const char *name, const char *value)
{
    const char *text = fs_facts_get(facts, name);
    return text && strcmp(text, value) == 0;
}

void fs_facts_clear(struct fs_facts *facts)
{
    for (size_t i = 0; i < facts->count; i++) {
        free(facts->items[i].name);
        free(facts->items[i].value);
    }
    free(facts->items);
    *facts = (struct fs_facts){0};
}

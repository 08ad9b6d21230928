#include "present/work_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* What is proven comes before what is suspected, and both before settings. */
static int urgency_of(const struct fs_finding *finding)
{
    if (finding->list == FS_SETUP)
        return 2;
    return finding->list == FS_SUSPECTS || finding->kind == FS_KIND_SLOW_PATHS ||
           finding->kind == FS_KIND_NOISY || finding->kind == FS_KIND_UPLINK_LIMITED;
}

static int compare_harm(const void *left, const void *right)
{
    const struct fs_work_item *a = left, *b = right;
    const struct fs_finding *first = a->findings[0], *second = b->findings[0];
    if (urgency_of(first) != urgency_of(second))
        return urgency_of(first) - urgency_of(second);
    if (a->reach != b->reach)
        return (int)a->reach - (int)b->reach;
    if (first->member_count != second->member_count)
        return first->member_count > second->member_count ? -1 : 1;
    return (first > second) - (first < second);
}

static int compare_parts(const struct fs_work_item *a, const struct fs_work_item *b)
{
    int order = strcmp(a->key, b->key);
    return order ? order : strcmp(a->part, b->part);
}

static int compare_by_part(const void *left, const void *right)
{
    int order = compare_parts(left, right);
    return order ? order : compare_harm(left, right);
}

/* Returns how much of list->sorted it took. */
static size_t merge_parts(struct fs_work_list *list)
{
    size_t count = list->count;
    qsort(list->items, count, sizeof *list->items, compare_by_part);
    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        list->sorted[i] = list->items[i].findings[0];
        if (i == 0 || compare_parts(&list->items[list->count - 1], &list->items[i]) != 0) {
            list->items[list->count] = list->items[i];
            list->items[list->count].findings = &list->sorted[i];
            list->items[list->count++].finding_count = 0;
        }
        list->items[list->count - 1].finding_count++;
    }
    qsort(list->items, list->count, sizeof *list->items, compare_harm);
    return count;
}

static bool differ_in_numbers_alone(const char *a, const char *b)
{
    while (*a && *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0123456789.");
            b += strspn(b, "0123456789.");
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return *a == *b;
}

static bool repeats(const struct fs_finding *a, const struct fs_finding *b)
{
    return a->kind == b->kind && a->node == b->node && a->peer == b->peer && a->cause == b->cause &&
           a->direction == b->direction && a->member_count + b->member_count == 0 &&
           differ_in_numbers_alone(a->summary, b->summary);
}

/* "rails 0-2,5" */
static void print_rails(FILE *stream, const struct fs_finding *const *findings, size_t count)
{
    fprintf(stream, "rail%s ", fs_plural(count));
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && findings[i - 1]->rail + 1 == findings[i]->rail;
        if (!follows || i + 1 == count || findings[i]->rail + 1 != findings[i + 1]->rail)
            fprintf(stream, "%s%d", follows ? "-" : i ? "," : "", findings[i]->rail);
    }
}

static bool name_rails(struct fs_note *note)
{
    bool same = true;
    for (size_t i = 1; i < note->finding_count; i++)
        same &= strcmp(note->findings[0]->summary, note->findings[i]->summary) == 0;
    FILE *stream = fmemopen(note->rails, sizeof note->rails, "w");
    if (!stream)
        return false;
    if (!same)
        fprintf(stream, "rail %d (and alike on ", note->findings[0]->rail);
    print_rails(stream, note->findings + !same, note->finding_count - !same);
    fputs(same ? "" : ")", stream);
    return fclose(stream) == 0;
}

/* Strikes from `pending` each note that it takes. */
static bool gather_notes(struct fs_work_list *list, const struct fs_finding **pending, size_t count,
                         const struct fs_finding **next)
{
    for (size_t i = 0; i < count; i++) {
        const struct fs_finding *first = pending[i];
        if (!first || first->list != FS_NOTES)
            continue;
        const struct fs_finding *on_rail[FS_MAX_RAILS] = {0};
        on_rail[FS_MAX(first->rail, 0)] = first;
        for (size_t j = i + 1; first->rail != FS_NONE && j < count; j++)
            if (pending[j] && pending[j]->rail != FS_NONE && !on_rail[pending[j]->rail] &&
                repeats(first, pending[j])) {
                on_rail[pending[j]->rail] = pending[j];
                pending[j] = NULL;
            }
        struct fs_note *note = &list->notes[list->note_count++];
        note->findings = next;
        for (size_t rail = 0; rail < FS_MAX_RAILS; rail++)
            if (on_rail[rail])
                next[note->finding_count++] = on_rail[rail];
        next += note->finding_count;
        if (note->finding_count > 1 && !name_rails(note))
            return false;
    }
    return true;
}

bool fs_work_list_make(struct fs_work_list *list, const struct fs_verdict *verdict,
                       const struct fs_run *run)
{
    size_t room = verdict->finding_count + 1;
    *list = (struct fs_work_list){.items = calloc(room, sizeof *list->items),
                                  .notes = calloc(room, sizeof *list->notes),
                                  .sorted = calloc(room, sizeof(const struct fs_finding *))};
    const struct fs_finding **pending = calloc(room, sizeof(const struct fs_finding *));
    bool done = list->items && list->notes && list->sorted && pending;
    for (size_t i = 0; done && i < verdict->finding_count; i++) {
        pending[i] = &verdict->findings[i];
        if (pending[i]->list == FS_NOTES)
            continue;
        list->items[list->count].findings = &pending[i];
        fs_work_item_word(&list->items[list->count++], verdict, run);
    }
    done = done &&
           gather_notes(list, pending, verdict->finding_count, list->sorted + merge_parts(list));
    free(pending);
    return done;
}

void fs_work_list_clear(struct fs_work_list *list)
{
    free(list->items);
    free(list->notes);
    free(list->sorted);
    *list = (struct fs_work_list){0};
}

bool fs_verdict_judged_speed(const struct fs_verdict *verdict)
{
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].kind == FS_KIND_PACED)
            return false;
    return true;
}

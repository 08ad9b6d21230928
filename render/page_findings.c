/* The work list and the notes in plain HTML, which needs no script, and what each line is about. */
#include <stdlib.h>
#include <string.h>

#include "present/ticket.h"
#include "render/pack.h"
#include "render/page.h"
#include "text/json.h"

#define OPEN_LINES 30
#define MOST_LINES 1000
#define OPEN_NOTES 4

static void write_element(FILE *stream, const char *opening, const char *text, const char *closing)
{
    fputs(opening, stream);
    fs_page_escape(stream, text);
    fputs(closing, stream);
}

/* The folded evidence is the ticket, so what is copied is what was read. */
static bool write_ticket(FILE *stream, const struct fs_focus *focus,
                         const struct fs_work_item *item)
{
    char *text = NULL, *rest = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return false;
    fs_ticket_print(item, focus->whole_verdict, focus->whole_run, memory);
    bool done = fclose(memory) == 0;
    fputs("<dl>", stream);
    for (char *line = done ? strtok_r(text, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        fprintf(stream, "<dt>%.*s</dt>", FS_TICKET_INDENT, line);
        write_element(stream, "<dd>", line + FS_TICKET_INDENT, "</dd>");
    }
    fputs("</dl>", stream);
    free(text);
    return done;
}

static bool write_item(FILE *stream, const struct fs_focus *focus, size_t index)
{
    static const char *const standings[FS_NOTES] = {"straggler", "suspect", "fabric", "set-up"};
    const struct fs_work_item *item = &focus->work.items[index];
    enum fs_finding_list list = item->findings[0]->list;
    fprintf(stream, "<details class=\"finding %s\"><summary><span class=\"chip\">%s</span> ",
            fs_finding_list_names[list], standings[list]);
    write_element(stream, "<b class=\"part\">", item->part, "</b> ");
    write_element(stream, "<span class=\"direction\">", item->direction, "</span> ");
    write_element(stream, "<span class=\"problem\">", item->problem, "</span> ");
    write_element(stream, "<span class=\"action\">", item->action, "</span></summary>\n");
    bool done = write_ticket(stream, focus, item);
    fputs("</details>\n", stream);
    return done;
}

bool fs_page_work(FILE *stream, const struct fs_focus *focus)
{
    size_t count = focus->work.count;
    bool folds = count > OPEN_LINES + OPEN_LINES / 2;
    if (count == 0)
        fputs("<p class=\"nothing\">Nothing that was tested needs work.</p>\n", stream);
    for (size_t i = 0; i < FS_MIN(count, MOST_LINES); i++) {
        if (folds && i == OPEN_LINES)
            fprintf(stream, "<details><summary>%zu more</summary>\n", count - OPEN_LINES);
        if (!write_item(stream, focus, i))
            return false;
    }
    if (count > MOST_LINES)
        fprintf(stream, "<p><code>fabsweep verdict --json</code> lists the other %zu.</p>\n",
                count - MOST_LINES);
    fputs(folds ? "</details>\n" : "", stream);
    return true;
}

static void write_note(FILE *stream, const struct fs_run *run, const struct fs_note *note)
{
    const struct fs_finding *first = note->findings[0];
    fputs("<p class=\"note\">", stream);
    if (first->node != FS_NONE)
        write_element(stream, "<b>",
                      *note->rails ? run->nodes[first->node].name
                                   : fs_finding_place(run, first).text,
                      "</b> ");
    if (*note->rails)
        write_element(stream, "<b>", note->rails, "</b> ");
    else if (first->node == FS_NONE && first->rail != FS_NONE)
        fprintf(stream, "<b>rail %d</b> ", first->rail);
    fs_page_escape(stream, first->summary);
    for (size_t i = 0; i < first->evidence_count; i++)
        write_element(stream, "<small> · ", first->evidence[i], "</small>");
    if (*first->next_step)
        write_element(stream, "<small> · ", first->next_step, "</small>");
    fputs("</p>\n", stream);
}

void fs_page_notes(FILE *stream, const struct fs_focus *focus)
{
    size_t count = focus->work.note_count;
    bool folds = count > 2 * (size_t)OPEN_NOTES;
    if (count > 0)
        fputs("<h2>Notes <small>do not change the verdict</small></h2>\n", stream);
    for (size_t i = 0; i < FS_MIN(count, MOST_LINES); i++) {
        if (folds && i == OPEN_NOTES)
            fprintf(stream, "<details><summary>%zu more</summary>\n", count - OPEN_NOTES);
        write_note(stream, focus->whole_run, &focus->work.notes[i]);
    }
    if (count > MOST_LINES)
        fprintf(stream, "<p><code>fabsweep verdict --json</code> lists the other %zu.</p>\n",
                count - MOST_LINES);
    fputs(folds ? "</details>\n" : "", stream);
}

static json_t *fault_json(const struct fs_page *page, const struct fs_work_item *item)
{
    const struct fs_finding *finding = item->findings[0];
    json_t *members = json_array(), *cables = json_array(), *inside = json_array();
    for (size_t i = 0; i < item->finding_count; i++) {
        const struct fs_finding_inside *own = &item->findings[i]->inside;
        for (size_t j = 0; j < own->count; j++)
            inside =
                fs_json_append(inside, json_pack("[ib]", own->items[j].part, own->items[j].turn));
    }
    for (size_t i = 0; i < finding->member_count; i++)
        if (fs_page_position(page, finding->members[i]) != FS_NONE)
            members =
                fs_json_append(members, json_integer(fs_page_position(page, finding->members[i])));
    for (size_t i = 0; i < finding->cables.count; i++)
        if (page->focus->fabric.cables[finding->cables.items[i].cable].shown)
            cables = fs_json_append(cables, json_integer(finding->cables.items[i].cable));
    /* clang-format off */
    return json_pack("{so so si si si si sb sf sb so so so}",
        "key", fs_pack_text(item->key),
        "part", fs_pack_text(item->part),
        "node", fs_page_position(page, finding->node),
        "peer", fs_page_position(page, finding->peer),
        "rail", finding->rail,
        "switch", fs_fabric_map_blamed(&page->focus->fabric, finding),
        "harms", fs_finding_harms_members(finding),
        "began", finding->began_at,
        "ambiguous", finding->inside.ambiguous,
        "inside", inside,
        "members", members,
        "cables", cables);
    /* clang-format on */
}

json_t *fs_page_faults(const struct fs_page *page)
{
    const struct fs_work_list *work = &page->focus->work;
    json_t *array = json_array();
    for (size_t i = 0; i < FS_MIN(work->count, MOST_LINES); i++)
        array = fs_json_append(array, fault_json(page, &work->items[i]));
    return array;
}

#include "render/page.h"

#include <stdlib.h>
#include <string.h>

#include "render/fabric_picture.h"
#include "render/folder.h"
#include "render/pack.h"

/* Mail servers commonly take 20 MB, and an attachment grows by a third. */
#define MAX_PAGE_BYTES 14000000
#define MAX_PICTURE_BYTES 900000

static const unsigned char skeleton[] = {
#include "render/page/index.html.inc"
};
static const unsigned char style[] = {
#include "render/page/style.css.inc"
};
static const unsigned char script[] = {
#include "render/page/script.inc"
};

void fs_page_escape(FILE *stream, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fputc((unsigned char)*text < 0x20 ? '?' : *text, stream);
}

static void write_caveats(FILE *stream, const struct fs_focus *focus)
{
    const char *caveat = fs_run_caveat(&focus->run);
    if (caveat[0])
        fprintf(stream, "<strong class=\"caveat\">%s</strong> ", caveat);
    if (fs_focus_is_narrow(focus))
        fprintf(stream, "<strong class=\"caveat\">Only %u of the run's %u nodes are shown</strong>",
                focus->run.node_count, focus->whole_run->node_count);
}

static const char *tone_of(const struct fs_verdict *verdict)
{
    if (verdict->status == FS_VERDICT_HEALTHY && !fs_verdict_judged_speed(verdict))
        return "unjudged";
    return fs_verdict_status_names[verdict->status];
}

static void write_setting(FILE *stream, const char *name, const char *value)
{
    fputs("<div><dt>", stream);
    fs_page_escape(stream, name);
    fputs("</dt><dd>", stream);
    fs_page_escape(stream, value);
    fputs("</dd></div>\n", stream);
}

/* For these options a stored 0 means that none was given. */
static const char *setting_text(const struct fs_fact *setting)
{
    static const char *const unset[] = {"soak",          "max-time",    "max-pairs",
                                        "rails-at-once", "expect-gbps", "expect-nodes",
                                        "expect-rails"};
    if (strcmp(setting->value, "0") != 0)
        return setting->value;
    if (strcmp(setting->name, "duration") == 0)
        return "adaptive";
    return fs_name_index(unset, FS_COUNT(unset), setting->name) < 0 ? setting->value : "not set";
}

static void write_settings(FILE *stream, const struct fs_run *run, const struct fs_verdict *verdict)
{
    write_setting(stream, "source", fs_source_titles[run->source]);
    write_setting(stream, "mode", fs_mode_names[run->mode]);
    write_setting(stream, "started", fs_time_text(run->started_at).text);
    write_setting(stream, "last measured", fs_time_text(run->measured_at).text);
    write_setting(stream, "fabsweep version", run->version);
    fprintf(stream, "<div><dt>threshold</dt><dd>%g%%</dd></div>\n", verdict->threshold);
    for (size_t i = 0; i < run->settings.count; i++)
        if (strcmp(run->settings.items[i].name, "threshold") != 0)
            write_setting(stream, run->settings.items[i].name,
                          setting_text(&run->settings.items[i]));
}

static bool embed_picture(FILE *stream, const char *attributes, fs_file_writer *write,
                          const void *picture, size_t max_bytes, struct fs_error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);
    if (!memory)
        return FS_NO_MEMORY(error);
    bool done = write(memory, picture, error);
    done = (fclose(memory) == 0 || FS_NO_MEMORY(error)) && done;
    if (done && size <= max_bytes) {
        json_t *text = fs_pack_base64(bytes, size);
        done = text || FS_NO_MEMORY(error);
        if (text)
            fprintf(stream, "<img %s src=\"data:image/png;base64,%s\">", attributes,
                    json_string_value(text));
        json_decref(text);
    }
    free(bytes);
    return done;
}

/* For readers with no scripts, such as mail clients. */
static bool write_still_picture(FILE *stream, const struct fs_page *page, struct fs_error *error)
{
    struct fs_picture picture = {page->scene, &page->maps->items[0], FS_PICTURE_PNG};
    return page->focus->whole_run->cell_count == 0 ||
           embed_picture(stream, "alt=\"Bandwidth heatmap\"", fs_picture_write, &picture,
                         MAX_PICTURE_BYTES, error);
}

static bool write_fabric(FILE *stream, const struct fs_page *page, struct fs_error *error)
{
    if (page->fabric->height == 0) {
        fputs("<p class=\"faint\">No switch is known by name. <code>--fabric</code> gives the "
              "cabling, and <code>--topology</code> the leaves.</p>",
              stream);
        return true;
    }
    char attributes[96];
    snprintf(attributes, sizeof attributes,
             "id=\"fabric-picture\" alt=\"Switches by tier, and their cables\" width=\"%.0f\"",
             page->fabric->width);
    struct fs_fabric_picture picture = {page->fabric, NULL, FS_PICTURE_PNG};
    return embed_picture(stream, attributes, fs_fabric_picture_write, &picture, SIZE_MAX, error);
}

/* With no '<' in it, nothing in the data can end its script element. */
static int write_json(const char *text, size_t size, void *stream)
{
    for (const char *end = text + size; text < end; text++)
        if ((*text == '<' ? fputs("\\u003c", stream) : putc_unlocked(*text, stream)) == EOF)
            return -1;
    return 0;
}

static bool write_data(FILE *stream, const struct fs_page *page, struct fs_error *error)
{
    long written = FS_CLAMP(ftell(stream), 0, MAX_PAGE_BYTES);
    json_t *data = fs_page_data(page, (size_t)(MAX_PAGE_BYTES - written));
    bool done = data && json_dump_callback(data, write_json, stream, JSON_COMPACT) == 0;
    json_decref(data);
    return done || FS_NO_MEMORY(error);
}

static bool write_part(FILE *stream, const char *name, const struct fs_page *page,
                       struct fs_error *error)
{
    const struct fs_scene *scene = page->scene;
    if (strcmp(name, "picture") == 0)
        return write_still_picture(stream, page, error);
    if (strcmp(name, "fabric") == 0)
        return write_fabric(stream, page, error);
    if (strcmp(name, "work") == 0)
        return fs_page_work(stream, page->focus) || FS_NO_MEMORY(error);
    if (strcmp(name, "data") == 0)
        return write_data(stream, page, error);
    if (strcmp(name, "style") == 0)
        fputs((const char *)style, stream);
    else if (strcmp(name, "script") == 0)
        fputs((const char *)script, stream);
    else if (strcmp(name, "status") == 0)
        fputs(tone_of(scene->verdict), stream);
    else if (strcmp(name, "headline") == 0)
        fputs(fs_verdict_headline(scene->verdict).text, stream);
    else if (strcmp(name, "caption") == 0)
        fputs(fs_run_caption(scene->run).text, stream);
    else if (strcmp(name, "coverage") == 0)
        fs_page_coverage(stream, page->focus);
    else if (strcmp(name, "caveats") == 0)
        write_caveats(stream, page->focus);
    else if (strcmp(name, "notes") == 0)
        fs_page_notes(stream, page->focus);
    else if (strcmp(name, "settings") == 0)
        write_settings(stream, scene->run, scene->verdict);
    else
        return FS_FAIL(error, "the page's template names an unknown part, %s", name);
    return true;
}

bool fs_page_write(FILE *stream, const void *context, struct fs_error *error)
{
    const char *text = (const char *)skeleton;
    for (const char *opening; (opening = strstr(text, "{{"));) {
        fwrite(text, 1, (size_t)(opening - text), stream);
        char name[32];
        size_t length = strcspn(opening + 2, "}");
        fs_copy(name, FS_MIN(length + 1, sizeof name), opening + 2);
        if (!write_part(stream, name, context, error))
            return false;
        text = opening + length + strlen("{{}}");
    }
    fputs(text, stream);
    return true;
}

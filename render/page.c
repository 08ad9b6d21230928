#include "render/page.h"

#include <stdlib.h>
#include <string.h>

#include "render/pack.h"
#include "render/picture.h"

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

static void write_coverage(FILE *stream, const struct fs_scene *scene)
{
    const char *caveat = fs_run_caveat(scene->run);
    if (caveat[0])
        fprintf(stream, "<strong class=\"caveat\">%s</strong> ", caveat);
    fprintf(stream, "%llu of %llu cells measured. A port is slow from %g%% under comparable ones.",
            (unsigned long long)scene->verdict->cells_measured,
            (unsigned long long)scene->verdict->cells_possible, scene->verdict->threshold);
}

static void write_setting(FILE *stream, const char *name, const char *value)
{
    fputs("<div><dt>", stream);
    fs_page_escape(stream, name);
    fputs("</dt><dd>", stream);
    fs_page_escape(stream, value);
    fputs("</dd></div>\n", stream);
}

static void write_settings(FILE *stream, const struct fs_run *run)
{
    write_setting(stream, "source", fs_source_titles[run->source]);
    write_setting(stream, "mode", fs_mode_names[run->mode]);
    write_setting(stream, "started", fs_time_text(run->started_at).text);
    write_setting(stream, "last measured", fs_time_text(run->measured_at).text);
    write_setting(stream, "fabsweep version", run->version);
    for (size_t i = 0; i < run->settings.count; i++)
        write_setting(stream, run->settings.items[i].name, run->settings.items[i].value);
}

/* For readers with no scripts, such as mail clients. */
static bool write_still_picture(FILE *stream, const struct fs_page *page, struct fs_error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);
    if (!memory)
        return FS_NO_MEMORY(error);
    struct fs_picture picture = {page->scene, &page->maps->items[0], FS_PICTURE_PNG};
    bool done = fs_picture_write(memory, &picture, error);
    done = (fclose(memory) == 0 || FS_NO_MEMORY(error)) && done;
    if (done && size <= MAX_PICTURE_BYTES) {
        json_t *text = fs_pack_base64(bytes, size);
        done = text || FS_NO_MEMORY(error);
        if (text)
            fprintf(stream, "<img alt=\"Bandwidth heatmap\" src=\"data:image/png;base64,%s\">",
                    json_string_value(text));
        json_decref(text);
    }
    free(bytes);
    return done;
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
    if (strcmp(name, "data") == 0)
        return write_data(stream, page, error);
    if (strcmp(name, "style") == 0)
        fputs((const char *)style, stream);
    else if (strcmp(name, "script") == 0)
        fputs((const char *)script, stream);
    else if (strcmp(name, "status") == 0)
        fputs(fs_verdict_status_names[scene->verdict->status], stream);
    else if (strcmp(name, "headline") == 0)
        fputs(fs_verdict_headline(scene->verdict).text, stream);
    else if (strcmp(name, "caption") == 0)
        fputs(fs_run_caption(scene->run).text, stream);
    else if (strcmp(name, "coverage") == 0)
        write_coverage(stream, scene);
    else if (strcmp(name, "findings") == 0)
        fs_page_findings(stream, scene);
    else if (strcmp(name, "settings") == 0)
        write_settings(stream, scene->run);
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

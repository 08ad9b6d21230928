#include "history/cables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "history/trend.h"
#include "text/json.h"
#include "verdict/cable_json.h"

#define SHOWN_RUNS 8
#define SHOWN_CABLES 40
#define USUAL_NOISE 0.01

/* Either end may come first in a file, so the name puts them in order. */
static struct fs_cable_text name_of(const struct fs_cable_score *cable)
{
    struct fs_cable_score ordered = *cable;
    if (strcmp(cable->ends[0].name, cable->ends[1].name) > 0) {
        ordered.ends[0] = cable->ends[1];
        ordered.ends[1] = cable->ends[0];
    }
    return fs_cable_text(&ordered, FS_DUPLEX);
}

static bool start_track(struct fs_cable_tracks *tracks)
{
    if (!FS_RESERVE(tracks->items, tracks->capacity, tracks->count + 1))
        return false;
    struct fs_cable_track *track = &tracks->items[tracks->count++];
    track->states = calloc(tracks->run_count, sizeof *track->states);
    track->gbps = calloc(tracks->run_count, sizeof *track->gbps);
    for (size_t run = 0; track->gbps && run < tracks->run_count; run++)
        track->gbps[run] = NAN;
    return track->states && track->gbps;
}

bool fs_cable_tracks_add(struct fs_cable_tracks *tracks, size_t run,
                         const struct fs_verdict *verdict)
{
    for (size_t i = 0; i < verdict->cables.count; i++) {
        const struct fs_cable_score *cable = &verdict->cables.items[i];
        int number = fs_names_add(&tracks->names, name_of(cable).text);
        if (number < 0 || (tracks->names.count > tracks->count && !start_track(tracks)))
            return false;
        struct fs_cable_track *track = &tracks->items[number];
        track->last = *cable;
        track->states[run] = (uint8_t)cable->state;
        if (cable->state == FS_CABLE_SOUND || cable->state == FS_CABLE_BAD)
            track->gbps[run] = fminf(cable->gbps[0], cable->gbps[1]);
    }
    return true;
}

void fs_cable_tracks_clear(struct fs_cable_tracks *tracks)
{
    for (size_t i = 0; i < tracks->count; i++) {
        free(tracks->items[i].states);
        free(tracks->items[i].gbps);
    }
    free(tracks->items);
    fs_names_clear(&tracks->names);
}

static bool declines(const struct fs_cable_tracks *tracks, const struct fs_cable_track *track,
                     double decline)
{
    float badness[FS_MAX_TREND_POINTS];
    size_t count = 0;
    for (size_t run = 0; run < tracks->run_count && count < FS_COUNT(badness); run++)
        if (track->gbps[run] > 0)
            badness[count++] = -logf(track->gbps[run]);
    return fs_trend_worsens(badness, count, -log(1 - decline / 100), USUAL_NOISE);
}

static bool is_shown(const struct fs_cable_tracks *tracks, const struct fs_cable_track *track,
                     double decline)
{
    return memchr(track->states, FS_CABLE_BAD, tracks->run_count) ||
           memchr(track->states, FS_CABLE_SUSPECT, tracks->run_count) ||
           declines(tracks, track, decline);
}

void fs_cable_tracks_print(const struct fs_cable_tracks *tracks, double decline, FILE *stream)
{
    size_t shown = 0;
    for (size_t i = 0; i < tracks->count; i++) {
        const struct fs_cable_track *track = &tracks->items[i];
        if (!is_shown(tracks, track, decline) || shown++ >= SHOWN_CABLES)
            continue;
        fputs(shown == 1 ? "\nCables that were at fault, or are getting worse:\n  " : "  ", stream);
        fs_print_text(stream, fs_cable_text(&track->last, FS_DUPLEX).text);
        fputs("\n    last runs:", stream);
        for (size_t run = tracks->run_count - FS_MIN(tracks->run_count, SHOWN_RUNS);
             run < tracks->run_count; run++)
            fprintf(stream, " %s (%s)%s", fs_rate_text(track->gbps[run]).text,
                    fs_cable_state_names[track->states[run]],
                    run + 1 < tracks->run_count ? "," : "\n");
    }
    if (shown > SHOWN_CABLES)
        fprintf(stream, "  and %zu more, which --json lists\n", shown - SHOWN_CABLES);
}

json_t *fs_cable_tracks_json(const struct fs_cable_tracks *tracks, double decline)
{
    json_t *list = json_array();
    for (size_t i = 0; i < tracks->count; i++) {
        const struct fs_cable_track *track = &tracks->items[i];
        if (!is_shown(tracks, track, decline))
            continue;
        json_t *states = json_array(), *rates = json_array();
        for (size_t run = 0; run < tracks->run_count; run++) {
            states = fs_json_append(states, json_string(fs_cable_state_names[track->states[run]]));
            rates = fs_json_append(rates, fs_json_measure(track->gbps[run]));
        }
        json_t *cable = fs_json_set(fs_cable_ends_json(&track->last), "state", states);
        cable = fs_json_set(cable, "worsening", json_boolean(declines(tracks, track, decline)));
        list = fs_json_append(list, fs_json_set(cable, "gbps", rates));
    }
    return list;
}

static bool are_one(const struct fs_cable_score *a, const struct fs_cable_score *b)
{
    for (int turned = 0; turned < 2; turned++) {
        bool same = true;
        for (int side = 0; side < 2; side++)
            same = same && strcmp(a->ends[side].name, b->ends[side ^ turned].name) == 0 &&
                   strcmp(a->ends[side].port, b->ends[side ^ turned].port) == 0;
        if (same)
            return true;
    }
    return false;
}

bool fs_findings_share_cable(const struct fs_verdict *verdict, const struct fs_finding *finding,
                             const struct fs_verdict *other, const struct fs_finding *match)
{
    for (size_t i = 0; i < finding->cables.count; i++)
        for (size_t k = 0; k < match->cables.count; k++)
            if (are_one(&verdict->cables.items[finding->cables.items[i].cable],
                        &other->cables.items[match->cables.items[k].cable]))
                return true;
    return false;
}

bool fs_cables_are_sound_in(const struct fs_verdict *verdict, const struct fs_finding *finding,
                            const struct fs_verdict *later)
{
    for (size_t i = 0; i < finding->cables.count; i++) {
        const struct fs_cable_score *cable = &verdict->cables.items[finding->cables.items[i].cable];
        size_t at = 0;
        while (at < later->cables.count && !are_one(cable, &later->cables.items[at]))
            at++;
        if (at == later->cables.count || later->cables.items[at].state != FS_CABLE_SOUND)
            return false;
    }
    return true;
}

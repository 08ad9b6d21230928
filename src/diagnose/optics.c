/* Judges a module's light levels and temperature. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/symptom.h"

/* A link cannot be up with a lane this dark, so on one that is, the lane is unused. */
#define DARK_DBM (-30)
#define MOST_LANES 8

struct gauge {
    const char *fact, *limits_fact, *words, *unit;
    double limits[4]; /* low alarm, low warning, high warning, high alarm */
};

static const struct gauge gauges[] = {
    {"optic_rx_dbm", "optic_rx_limits", "receive power", "dBm", {-12, -8, 2, 3}},
    {"optic_tx_dbm", "optic_tx_limits", "transmit power", "dBm", {-12, -8, 2, 3}},
    {"optic_celsius", "optic_celsius_limits", "temperature", "C", {NAN, NAN, NAN, NAN}},
};

static size_t parse_numbers(const char *text, double *numbers, size_t room)
{
    size_t count = 0;
    for (char *end; text && count < room; text = end, count++) {
        numbers[count] = strtod(text, &end);
        if (end == text)
            break;
    }
    return count;
}

/* 0 within the warnings, 1 past one, 2 past an alarm. */
static int excess(double value, const double limits[4])
{
    return (value < limits[1] || value > limits[2]) + (value < limits[0] || value > limits[3]);
}

/* `suffix` is "", or a dot and the name of a bond's member. */
static void judge(const struct fs_subject *subject, const struct gauge *gauge, const char *suffix,
                  const char *readings, struct fs_symptoms *symptoms)
{
    char name[128];
    double values[MOST_LANES], own[4];
    snprintf(name, sizeof name, "%s%s", gauge->limits_fact, suffix);
    bool has_own = parse_numbers(fs_facts_get(&subject->port->facts, name), own, 4) == 4;
    const double *limits = has_own ? own : gauge->limits;
    size_t count = parse_numbers(readings, values, MOST_LANES);

    size_t lit = 0, worst = 0;
    int level = 0;
    for (size_t lane = 0; lane < count; lane++) {
        if (values[lane] <= DARK_DBM)
            continue;
        lit++;
        if (excess(values[lane], limits) > level) {
            level = excess(values[lane], limits);
            worst = lane;
        }
    }
    struct fs_symptom symptom = {.cause = level == 2 ? FS_CAUSE_BAD_OPTIC : FS_CAUSE_NONE,
                                 .explains = FS_TROUBLE_SLOW | FS_TROUBLE_FAILING,
                                 .alone = level == 2 ? FS_SUSPECTS : FS_NOTES,
                                 .kind = FS_KIND_OPTIC,
                                 .topic = "optic past a warning limit"};
    char where[80] = "";
    snprintf(where, sizeof where, "%s%s", *suffix ? " of " : "", suffix + (*suffix != '\0'));
    if (count > 0 && lit == 0 && gauge == gauges && fs_subject_is_down(subject)) {
        symptom.alone = FS_EVIDENCE_ONLY;
        fs_symptom_add(symptoms, symptom, "no light reaches the optic%s", where);
    }
    if (level == 0)
        return;
    if (count > 1)
        snprintf(where + strlen(where), sizeof where - strlen(where), ", lane %zu", worst + 1);
    bool low = values[worst] < limits[1];
    fs_symptom_add(symptoms, symptom, "optic%s: %s %.1f %s, %s the %s %s limit of %.1f", where,
                   gauge->words, values[worst], gauge->unit, low ? "under" : "over",
                   has_own ? "module's" : "default", level == 2 ? "alarm" : "warning",
                   limits[low ? 2 - level : 1 + level]);
}

void fs_examine_optics(const struct fs_subject *subject, struct fs_symptoms *symptoms)
{
    const struct fs_facts *facts = &subject->port->facts;
    for (size_t i = 0; i < facts->count; i++)
        for (const struct gauge *gauge = gauges; gauge < gauges + FS_COUNT(gauges); gauge++) {
            const char *name = facts->items[i].name;
            size_t length = strlen(gauge->fact);
            if (strncmp(name, gauge->fact, length) == 0 && (!name[length] || name[length] == '.'))
                judge(subject, gauge, name + length, facts->items[i].value, symptoms);
        }
}

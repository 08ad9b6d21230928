#include "diagnose/symptom.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/rates.h"

void fs_symptom_add(struct fs_symptoms *symptoms, struct fs_symptom symptom, const char *format,
                    ...)
{
    if (symptoms->count == FS_COUNT(symptoms->items))
        return;
    char text[2 * sizeof symptom.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    FS_COPY(symptom.text, text);
    size_t at = symptoms->count++;
    for (; at > 0 && symptoms->items[at - 1].cause > symptom.cause; at--)
        symptoms->items[at] = symptoms->items[at - 1];
    symptoms->items[at] = symptom;
}

bool fs_symptoms_have(const struct fs_symptoms *symptoms, enum fs_cause cause)
{
    for (size_t i = 0; i < symptoms->count; i++)
        if (symptoms->items[i].cause == cause)
            return true;
    return false;
}

struct fs_subject fs_subject_at(const struct fs_case *known, uint32_t node, uint32_t rail)
{
    size_t index = (size_t)node * known->run->rail_count + rail;
    return (struct fs_subject){.known = known,
                               .node = node,
                               .rail = rail,
                               .port = &known->run->ports[index],
                               .activity = &known->activities.ports[index],
                               .tally = &known->tallies[index],
                               .norms = known->norms[rail]};
}

bool fs_subject_is_down(const struct fs_subject *subject)
{
    return subject->port->info.state == FS_PORT_DOWN ||
           fs_facts_equal(&subject->port->facts, "link_at_end", "down");
}

double fs_subject_floor(const struct fs_subject *subject, unsigned signal)
{
    const struct fs_case *known = subject->known;
    const struct fs_port_score *scores = known->verdict->scores;
    size_t index = (size_t)(subject->port - known->run->ports);
    double gbps = scores ? fmaxf(scores[index].tx_gbps, scores[index].rx_gbps) : NAN;
    return fs_rate_floor(signal, &subject->port->info, gbps);
}

static void add_label(char part[FS_DETAIL_SIZE], const char *label, const char *value)
{
    size_t length = strlen(part);
    if (value && *value)
        snprintf(part + length, FS_DETAIL_SIZE - length, "%s%s%s", length ? ", " : "", label,
                 value);
}

void fs_describe_part(const struct fs_port *port, char part[FS_DETAIL_SIZE])
{
    *part = '\0';
    if (*port->info.device)
        snprintf(part, FS_DETAIL_SIZE, "%s port %u", port->info.device, port->info.number);
    add_label(part, "", port->info.interface);
    add_label(part, "on ", fs_facts_get(&port->facts, "members"));
    add_label(part, "PCI ", port->info.pci);
    for (size_t i = 0; i < port->facts.count; i++)
        if (strncmp(port->facts.items[i].name, "optic_serial", strlen("optic_serial")) == 0)
            add_label(part, "optic serial ", port->facts.items[i].value);
}

#include "standing/findings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool fs_finding_casts_doubt(const struct fs_finding *finding)
{
    return finding->list != FS_NOTES || finding->kind == FS_KIND_TRANSIENT ||
           finding->kind == FS_KIND_FLAPPING;
}

bool fs_finding_names_node(const struct fs_finding *finding, uint32_t node)
{
    for (size_t i = 0; i < finding->member_count; i++)
        if (finding->members[i] == node)
            return true;
    return finding->node == (int)node || finding->peer == (int)node;
}

struct fs_brief fs_rate_brief(double gbps)
{
    struct fs_short_text full = fs_rate_text(gbps);
    char *unit;
    double value = strtod(full.text, &unit);
    struct fs_brief out;
    snprintf(out.text, sizeof out.text, "%g%s", value, unit);
    return out;
}

struct fs_brief fs_finding_brief(const struct fs_finding *finding)
{
    static const char *const ways[] = {"", " tx", " rx", " tx and rx"};
    char place[24] = "all rails";
    char rates[96] = "";
    if (finding->rail != FS_NONE)
        snprintf(place, sizeof place, "rail %d", finding->rail);
    if (isfinite(finding->gbps) && isfinite(finding->baseline_gbps)) {
        struct fs_brief own = fs_rate_brief(finding->gbps);
        struct fs_brief due = fs_rate_brief(finding->baseline_gbps);
        size_t digits = strcspn(own.text, " ");
        if (strstr(due.text, own.text + digits))
            own.text[digits] = '\0';
        snprintf(rates, sizeof rates, ", %s against %s", own.text, due.text);
    }
    const char *cause = fs_finding_cause(finding);
    struct fs_brief out;
    snprintf(out.text, sizeof out.text, "%s%s %s%s%s%s%s", place, ways[finding->direction],
             fs_kind_name(finding->kind), rates, *cause ? " (" : "", cause, *cause ? ")" : "");
    return out;
}

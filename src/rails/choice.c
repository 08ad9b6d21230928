#include "rails/choice.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "rails/survey.h"

/*
 * Signs that count only on a port that is slower than its node's fastest. Ports at one PCI address
 * vote, so that a training port whose link trained low is not taken for something else.
 */
static const struct {
    const char *fact, *reason;
} signs[] = {
    {"nvswitch_management", "taken for NVSwitch management, by their card's functions"},
    {"carries", "slower than the others, and carry MPI or the default route"},
};

struct voter {
    struct fs_offered_port *offered;
    bool slower, fastest; /* on its node; neither where its rate is unknown */
};

static bool is_named(const struct fs_port *port)
{
    return fs_facts_equal(&port->facts, "named", "yes");
}

const char *fs_port_ruled_out(const struct fs_port *port)
{
    if (is_named(port))
        return NULL;
    if (fs_facts_equal(&port->facts, "nvswitch_management", "yes"))
        return "NVSwitch management, which reaches no other node";
    if (fs_facts_equal(&port->facts, "bond_spans_cards", "yes"))
        return "in a bond that spans two cards";
    return NULL;
}

static double rate_in_use(const struct fs_offered_port *offered)
{
    const struct fs_port_info *info = &offered->port->info;
    return !offered->left_out && fs_port_in_use(info) ? info->link_gbps : 0;
}

static void rank_node(struct fs_offered_port *ports, struct voter *voters, size_t count)
{
    double fastest = 0;
    for (size_t i = 0; i < count; i++) {
        ports[i].left_out = fs_port_ruled_out(ports[i].port);
        fastest = fmax(fastest, rate_in_use(&ports[i]));
    }
    for (size_t i = 0; i < count; i++) {
        double gbps = ports[i].port->info.link_gbps;
        voters[i] = (struct voter){&ports[i], gbps > 0 && gbps<fastest, gbps> 0 && gbps >= fastest};
    }
}

static int by_position(const void *a, const void *b)
{
    const struct voter *left = a, *right = b;
    return fs_port_position_compare(&left->offered->port->info, &right->offered->port->info);
}

static bool shows(const struct voter *voter, size_t sign)
{
    return fs_facts_get(&voter->offered->port->facts, signs[sign].fact) != NULL;
}

/* Where most twins are left out, so is the odd one that lacks the sign: it would have no partner.
 */
static void vote(const struct voter *twins, size_t count, size_t sign)
{
    size_t in_favour = 0, against = 0, in_use = 0;
    for (const struct voter *twin = twins; twin < twins + count; twin++) {
        in_favour += shows(twin, sign) && twin->slower;
        against += shows(twin, sign) && twin->fastest;
        in_use += fs_port_in_use(&twin->offered->port->info);
    }
    for (const struct voter *twin = twins; in_favour > against && twin < twins + count; twin++) {
        struct fs_offered_port *offered = twin->offered;
        if (!offered->left_out && !is_named(offered->port) &&
            (shows(twin, sign) || (2 * in_favour > in_use && !twin->fastest)))
            offered->left_out = signs[sign].reason;
    }
}

bool fs_ports_choose(struct fs_offered_port *ports, size_t count)
{
    struct voter *voters = calloc(count + 1, sizeof *voters);
    if (!voters)
        return false;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && ports[end].node == ports[start].node)
            end++;
        rank_node(ports + start, voters + start, end - start);
    }
    qsort(voters, count, sizeof *voters, by_position);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && by_position(&voters[start], &voters[end]) == 0)
            end++;
        for (size_t sign = 0; sign < FS_COUNT(signs); sign++)
            vote(voters + start, end - start, sign);
    }
    free(voters);
    return true;
}

/* Data that arrived changed. If that follows one port from partner to partner, the port did it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "evidence/chance.h"
#include "verdict/judge.h"

#define FALSE_BLAME_CHANCE 0.001

/* Two ports between which something was corrupt; `a` is the lower node. */
struct bad_pair {
    uint16_t a, b;
    uint8_t directions;
    const struct fs_cell *cell;
};

struct port_record {
    uint32_t partners; /* with which anything was corrupt */
    uint32_t charged;  /* those of them that have far less corruption elsewhere */
    unsigned sides;
    const struct fs_cell *example;
    bool blamed;
};

struct inquiry {
    struct fs_judge *judge;
    uint32_t rail;
    struct bad_pair *pairs;
    size_t count, capacity;
    struct port_record *ports;
};

static int compare_pairs(const void *left, const void *right)
{
    const struct bad_pair *x = left;
    const struct bad_pair *y = right;
    return x->a != y->a ? x->a - y->a : x->b - y->b;
}

static bool list_pairs(struct inquiry *inquiry)
{
    const struct fs_run *run = inquiry->judge->run;
    inquiry->count = 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        const struct fs_cell *cell = &run->cells[i];
        if (cell->status != FS_STATUS_CORRUPT || cell->rail != inquiry->rail ||
            !fs_cell_is_evidence(run, cell))
            continue;
        if (!FS_RESERVE(inquiry->pairs, inquiry->capacity, inquiry->count + 1))
            return false;
        inquiry->pairs[inquiry->count++] =
            (struct bad_pair){FS_MIN(cell->src, cell->dst), FS_MAX(cell->src, cell->dst),
                              cell->src < cell->dst ? FS_A_TO_B : FS_B_TO_A, cell};
    }
    if (inquiry->count == 0)
        return true;
    qsort(inquiry->pairs, inquiry->count, sizeof *inquiry->pairs, compare_pairs);
    size_t last = 0;
    for (size_t i = 1; i < inquiry->count; i++) {
        if (compare_pairs(&inquiry->pairs[last], &inquiry->pairs[i]) != 0)
            inquiry->pairs[++last] = inquiry->pairs[i];
        inquiry->pairs[last].directions |= inquiry->pairs[i].directions;
    }
    inquiry->count = last + 1;
    return true;
}

static void charge(struct port_record *own, const struct port_record *far,
                   const struct bad_pair *pair, unsigned sent)
{
    if (own->partners < 2 * far->partners)
        return;
    own->charged++;
    own->sides |= (pair->directions & sent ? FS_DIRECTION_TX : 0u) |
                  (pair->directions & ~sent ? FS_DIRECTION_RX : 0u);
    own->example = pair->cell;
}

/* Returns how many pairs follow no port: a switch that corrupts would scatter those. */
static uint32_t charge_ports(struct inquiry *inquiry)
{
    struct port_record *ports = inquiry->ports;
    memset(ports, 0, inquiry->judge->run->node_count * sizeof *ports);
    for (size_t i = 0; i < inquiry->count; i++) {
        ports[inquiry->pairs[i].a].partners++;
        ports[inquiry->pairs[i].b].partners++;
    }
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct bad_pair *pair = &inquiry->pairs[i];
        charge(&ports[pair->a], &ports[pair->b], pair, FS_A_TO_B);
        charge(&ports[pair->b], &ports[pair->a], pair, FS_B_TO_A);
    }
    uint32_t scattered = 0;
    for (size_t i = 0; i < inquiry->count; i++)
        scattered +=
            ports[inquiry->pairs[i].a].charged < 2 && ports[inquiry->pairs[i].b].charged < 2;
    return scattered;
}

static void explain(struct fs_judge *judge, struct fs_finding *finding, const struct fs_cell *cell)
{
    const char *text = fs_run_cell_error(judge->run, cell);
    finding->cause = FS_CAUSE_CORRUPTION;
    fs_judge_evidence(judge, finding, "from %s to %s%s%s", judge->run->nodes[cell->src].name,
                      judge->run->nodes[cell->dst].name, *text ? ": " : "", text);
}

/* A port has one finding, and corruption matters more than its rate. */
static void withdraw_lesser_findings(struct fs_verdict *verdict, int node, int rail)
{
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (verdict->findings[i].node == node && verdict->findings[i].rail == rail)
            verdict->findings[i].kind = FS_KIND_WITHDRAWN;
}

static void blame_port(struct inquiry *inquiry, uint32_t node)
{
    struct fs_judge *judge = inquiry->judge;
    struct port_record *record = &inquiry->ports[node];
    const struct fs_port_survey *port = &judge->survey->rails[inquiry->rail].ports[node];
    const struct fs_port_case *retests = judge->cases->rails[inquiry->rail].by_node[node];
    bool proven = judge->run->finished || (retests && !fs_case_has(retests, FS_OPEN));
    bool only_on_gpu = fs_is_corrupt_only_on_gpu(judge, node, inquiry->rail);
    proven &= !only_on_gpu;
    record->blamed = true;
    /* A doubt about its data does not lift the proof that it is slow. */
    if (only_on_gpu && fs_port_is_proven_bad(judge->cases, node, inquiry->rail))
        return;
    withdraw_lesser_findings(judge->verdict, (int)node, (int)inquiry->rail);
    struct fs_finding *finding = fs_judge_add(judge, proven ? FS_STRAGGLERS : FS_SUSPECTS,
                                              FS_KIND_CORRUPTING, (int)node, (int)inquiry->rail);
    finding->direction = (enum fs_direction)record->sides;
    finding->gbps = fminf(port->level[FS_TX], port->level[FS_RX]);
    finding->baseline_gbps = port->full;
    fs_finding_describe(finding, "data arrived changed, with %u different partners",
                        record->partners);
    FS_COPY(finding->next_step, "Take the node out of service; check its card and its memory.");
    explain(judge, finding, record->example);
}

static void report_other_pairs(struct inquiry *inquiry)
{
    struct fs_finding *finding = NULL;
    size_t count = 0;
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct bad_pair *pair = &inquiry->pairs[i];
        if (inquiry->ports[pair->a].blamed || inquiry->ports[pair->b].blamed)
            continue;
        if (!finding)
            finding = fs_judge_add(inquiry->judge, FS_FABRIC, FS_KIND_CORRUPT_PATH, pair->cell->src,
                                   (int)inquiry->rail);
        finding->peer = count++ ? FS_NONE : pair->cell->dst;
        if (count <= FS_MAX_EVIDENCE / 2)
            explain(inquiry->judge, finding, pair->cell);
    }
    if (!finding)
        return;
    finding->node = count > 1 ? FS_NONE : finding->node;
    fs_finding_describe(finding, "data arrived changed between %zu pair%s, and follows no one port",
                        count, count > 1 ? "s" : "");
    FS_COPY(finding->next_step, "Run --verify full with --soak on these nodes to find the part.");
}

static void judge_rail(struct inquiry *inquiry)
{
    const struct fs_rail_survey *rail = &inquiry->judge->survey->rails[inquiry->rail];
    uint32_t scattered = charge_ports(inquiry);
    for (uint32_t node = 0; node < inquiry->judge->run->node_count; node++) {
        uint32_t charged = inquiry->ports[node].charged;
        if (charged < 2)
            continue;
        uint32_t partners = FS_MIN(rail->ports[node].cells / 2, rail->leaves.ports - 1);
        partners = FS_MAX(partners, charged);
        double rate = scattered / (partners * (double)rail->leaves.ports / 2);
        if (scattered == 0 ||
            fs_beyond_chance(charged, partners, rate, FALSE_BLAME_CHANCE / rail->leaves.ports))
            blame_port(inquiry, node);
    }
    report_other_pairs(inquiry);
}

void fs_judge_corruption(struct fs_judge *judge)
{
    const struct fs_run *run = judge->run;
    bool affected[FS_MAX_RAILS] = {0};
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].status == FS_STATUS_CORRUPT)
            affected[run->cells[i].rail] = true;
    struct inquiry inquiry = {.judge = judge,
                              .ports = calloc(run->node_count + 1, sizeof *inquiry.ports)};
    for (; inquiry.rail < run->rail_count; inquiry.rail++) {
        if (!affected[inquiry.rail])
            continue;
        if (inquiry.ports && list_pairs(&inquiry))
            judge_rail(&inquiry);
        else
            judge->failed = true;
    }
    free(inquiry.pairs);
    free(inquiry.ports);
    fs_judge_drop_withdrawn(judge);
}

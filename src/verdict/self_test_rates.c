/* A self-test's slow and failing paths, as findings about the parts behind them. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "verdict/host_blame.h"
#include "verdict/self_test.h"

#define MOST_CITED 6
#define RESEAT \
    "Reseat both ends of the link. Power the node off first, and check the slot's BIOS settings."

static const char *const basis_words[FS_BASIS_COUNT] = {
    [FS_BASIS_NONE] = "",
    [FS_BASIS_LIKE_PATHS] = "on like paths",
    [FS_BASIS_FEW_PATHS] = "on a few like paths",
    [FS_BASIS_LIKE_NODES] = "on like nodes",
    [FS_BASIS_EXPECTED] = "expected",
    [FS_BASIS_OWN_MEMORY] = "to host memory",
};

/* Something that slowed the whole host for a while must not pass for proof. */
static bool had_control(const struct fs_loops *loops, const struct fs_loop *slow)
{
    bool any_fine = false;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        if (!path->judged || path->slow || path->readings == 0)
            continue;
        any_fine = true;
        if (path->latest > slow->second &&
            fs_loop_rate_is_fine(loops, path,
                                 fs_loopback_gbps(&loops->run->loopbacks[path->latest])))
            return true;
    }
    return !any_fine && slow->gbps > 0;
}

/* Why this path does not prove its fault, or NULL if it does. */
static const char *doubt_of(const struct fs_loops *loops, const struct fs_loop *path)
{
    if (path->basis == FS_BASIS_NONE)
        return "no like path works either";
    if (path->basis == FS_BASIS_OWN_MEMORY)
        return "no like path is faster";
    if (path->basis == FS_BASIS_FEW_PATHS)
        return "most like paths are as slow";
    if (!path->near && path->basis != FS_BASIS_LIKE_NODES)
        return "paths through a processor may differ by design";
    if (path->readings < FS_TRIALS_TO_BLAME || !had_control(loops, path))
        return "the retests did not settle it";
    return fs_self_test_objection(loops);
}

static void cite_path(struct fs_judge *judge, const struct fs_loops *loops,
                      struct fs_finding *finding, const struct fs_loop *path)
{
    if (path->gbps == 0)
        fs_judge_evidence(judge, finding, "%s: %s", fs_loop_text(loops, path).text,
                          path->failure ? path->failure->error : "no data moved");
    else
        fs_judge_evidence(judge, finding, "%s: at best %s in %u reading%s, against %s %s",
                          fs_loop_text(loops, path).text, fs_rate_text(path->gbps).text,
                          path->readings, fs_plural(path->readings),
                          fs_rate_text(path->baseline_gbps).text, basis_words[path->basis]);
}

static void cite_link(struct fs_judge *judge, struct fs_finding *finding,
                      const struct fs_host_part *part)
{
    if (part->trained.lanes)
        fs_judge_evidence(judge, finding, "under load the link of %s ran at %s, of %s",
                          fs_host_part_text(part).text, fs_link_text(part->trained).text,
                          fs_link_text(part->built).text);
}

static void cite_settings(struct fs_judge *judge, const struct fs_loops *loops,
                          struct fs_finding *finding, const struct fs_loop *path)
{
    const struct fs_host_part *card = &loops->host->parts[path->card];
    enum fs_toggle acs = fs_host_route_acs(loops->host, &path->route);
    if (card->max_read_request)
        fs_judge_evidence(judge, finding, "%s%s%sthe card has IOMMU %s, ATS %s and MaxReadReq %u",
                          acs ? "ACS redirect is " : "", fs_toggle_names[acs], acs ? "; " : "",
                          *card->iommu ? card->iommu : "unknown",
                          card->ats ? fs_toggle_names[card->ats] : "unknown",
                          card->max_read_request);
    else
        fs_judge_evidence(judge, finding,
                          "ACS, ATS and MaxReadReq are unknown: only root reads them");
}

static void advise(const struct fs_loops *loops, const struct fs_host_fault *fault, bool only_gpus,
                   struct fs_finding *finding)
{
    static const char *const steps[FS_HOST_KIND_COUNT] = {
        [FS_HOST_SOCKET] =
            "Check the speed of the links between the sockets, in the BIOS and its log.",
        [FS_HOST_MEMORY] = "Check this NUMA node's DIMMs and their speed (dmidecode -t memory, "
                           "EDAC), and what else runs on it.",
        [FS_HOST_SWITCH] =
            "Look at these links with lspci -vv under load, and for AER errors in dmesg.",
    };
    bool turn = fault->pieces[0] % 2;
    enum fs_host_kind kind = loops->host->parts[fault->pieces[0] / 2].kind;
    finding->cause = only_gpus              ? FS_CAUSE_GPU_PATH
                     : fault->seen && !turn ? FS_CAUSE_PCIE_DOWNTRAINED
                                            : FS_CAUSE_NONE;
    if (fault->seen)
        FS_COPY(finding->next_step,
                turn ? "Turn ACS redirect off on this switch. On bare metal do it in the BIOS "
                       "or with setpci. A virtual machine needs it on, and ATS with it."
                     : RESEAT);
    else if (only_gpus)
        FS_COPY(finding->next_step,
                "Check the path to the GPU. Look at ACS, the IOMMU and ATS, and at the "
                "GPU's link with lspci -vv under load.");
    else
        FS_COPY(finding->next_step, steps[FS_MIN(kind, FS_HOST_SWITCH)]);
}

static void describe_rate(struct fs_finding *finding, const struct fs_loop *path, size_t paths,
                          const char *doubt)
{
    char rate[128] = "no data moved";
    if (path->gbps > 0)
        snprintf(rate, sizeof rate, "%s against %s %s", fs_rate_text(path->gbps).text,
                 fs_rate_text(path->baseline_gbps).text, basis_words[path->basis]);
    finding->direction = FS_DIRECTION_BOTH;
    finding->gbps = path->gbps > 0 ? path->gbps : NAN;
    finding->baseline_gbps = path->baseline_gbps;
    fs_finding_describe(finding, "%s, on %zu path%s in loopback%s%s", rate, paths, fs_plural(paths),
                        doubt ? ", but " : ", confirmed by retests", doubt ? doubt : "");
}

static struct fs_finding *add(struct fs_judge *judge, enum fs_finding_list list,
                              const struct fs_loop *path, int rail)
{
    return fs_judge_add(judge, list, path->gbps > 0 ? FS_KIND_SLOW : FS_KIND_UNREACHABLE, 0, rail);
}

static void report_fault(struct fs_judge *judge, const struct fs_loops *loops,
                         const struct fs_host_blame *blame, int index)
{
    const struct fs_host_fault *fault = &blame->faults[index];
    const struct fs_loop *telling = NULL;
    size_t paths = 0;
    bool one_rail = true, only_gpus = true;
    for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count; path++) {
        if (blame->fault_of[path - loops->paths] != index)
            continue;
        paths++;
        one_rail &= !telling || telling->rail == path->rail;
        only_gpus &= path->to_gpu;
        if (!telling || (doubt_of(loops, telling) && (!doubt_of(loops, path) || path->near)))
            telling = path;
    }
    if (!telling)
        return;
    const char *doubt = doubt_of(loops, telling);
    struct fs_finding *finding = add(judge, doubt ? FS_SUSPECTS : FS_STRAGGLERS, telling,
                                     one_rail ? (int)telling->rail : FS_NONE);
    describe_rate(finding, telling, paths, doubt);
    advise(loops, fault, only_gpus, finding);
    for (size_t i = 0, cited = 0; i < loops->count && cited < MOST_CITED; i++) {
        if (blame->fault_of[i] == index) {
            cite_path(judge, loops, finding, &loops->paths[i]);
            cited++;
        }
    }
    cite_settings(judge, loops, finding, telling);
    for (size_t i = 0; i < fault->piece_count; i++) {
        fs_name_piece(loops, finding, fault->pieces[i]);
        if (fault->pieces[i] % 2 == 0)
            cite_link(judge, finding, &loops->host->parts[fault->pieces[i] / 2]);
    }
}

/* Each piece of these paths has carried more. Only one that training relies on is a suspect. */
static void report_unexplained(struct fs_judge *judge, const struct fs_loops *loops,
                               const struct fs_host_blame *blame)
{
    struct fs_finding *note = NULL;
    for (int suspects = 1; suspects >= 0; suspects--) {
        for (const struct fs_loop *path = loops->paths; path < loops->paths + loops->count;
             path++) {
            bool relied_on = path->needed && (path->to_gpu || path->gbps == 0 ||
                                              path->basis == FS_BASIS_LIKE_NODES);
            if (!path->judged || !path->slow || blame->fault_of[path - loops->paths] != FS_NONE ||
                relied_on != suspects)
                continue;
            if (!suspects) {
                note = note ? note : fs_judge_add(judge, FS_NOTES, FS_KIND_SLOW_PATHS, 0, FS_NONE);
                fs_finding_describe(note, "some paths are slower than their like, though each of "
                                          "their parts has carried more");
                cite_path(judge, loops, note, path);
                continue;
            }
            struct fs_finding *finding = add(judge, FS_SUSPECTS, path, (int)path->rail);
            describe_rate(finding, path, 1, "each of its parts has carried more");
            finding->cause = path->to_gpu ? FS_CAUSE_GPU_PATH : FS_CAUSE_NONE;
            FS_COPY(finding->next_step,
                    "Check ACS on the ports of this path. In a virtual machine, check that "
                    "NCCL_TOPO_FILE says where the cards and GPUs really are.");
            cite_path(judge, loops, finding, path);
            cite_settings(judge, loops, finding, path);
            for (size_t i = 0; i < path->piece_count; i++)
                fs_name_piece(loops, finding, path->pieces[i]);
        }
    }
}

/* With one card, or the same fault on all, no path is slower than another. */
static void report_narrow_links(struct fs_judge *judge, const struct fs_loops *loops,
                                const struct fs_host_blame *blame)
{
    for (int part = 0; part < (int)loops->host->count; part++) {
        bool named = false;
        for (size_t i = 0; i < loops->count; i++)
            named |= blame->fault_of[i] != FS_NONE &&
                     fs_loop_crosses(&loops->paths[i], fs_link_piece(part));
        if (named || !fs_link_holds_back(loops, part))
            continue;
        struct fs_finding *finding =
            fs_judge_add(judge, FS_SUSPECTS, FS_KIND_NARROW_PCIE, 0, FS_NONE);
        finding->cause = FS_CAUSE_PCIE_DOWNTRAINED;
        finding->gbps = loops->shown_gbps[fs_link_piece(part)];
        fs_finding_describe(finding, "a link trained low, and may be what held its paths to %s",
                            fs_rate_text(finding->gbps).text);
        FS_COPY(finding->next_step, RESEAT);
        fs_name_piece(loops, finding, fs_link_piece(part));
        cite_link(judge, finding, &loops->host->parts[part]);
    }
}

void fs_judge_slow_loops(struct fs_judge *judge, const struct fs_loops *loops)
{
    struct fs_host_blame blame;
    if (fs_host_blame(loops, &blame)) {
        for (size_t i = 0; i < blame.count; i++)
            report_fault(judge, loops, &blame, (int)i);
        report_unexplained(judge, loops, &blame);
        report_narrow_links(judge, loops, &blame);
    } else {
        judge->failed = true;
    }
    fs_host_blame_clear(&blame);
}

#include "diagnose/symptom.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "diagnose/rates.h"

static const struct {
    const char *slug, *remedy;
} causes[FS_CAUSE_NONE] = {
    [FS_CAUSE_CORRUPTION] = {"corruption",
                             "Keep jobs off this node. Run --verify full on it, then test its "
                             "memory and swap the card: link CRCs did not catch this."},
    [FS_CAUSE_PORT_DOWN] = {"port-down", "Check the cable, both optics and the switch port, and "
                                         "look in the node's kernel log for why the link fell."},
    [FS_CAUSE_GID_MISMATCH] = {"gid-mismatch",
                               "Give the port an address of its peers' family and RoCE version, "
                               "and do not force one --gid-index or NCCL_IB_GID_INDEX on all."},
    [FS_CAUSE_MTU_BLACK_HOLE] = {"mtu-black-hole",
                                 "Raise the MTU of the switch port, and of every hop on the way, "
                                 "to the interface's. Confirm with ping -M do -s SIZE."},
    [FS_CAUSE_PCIE_DOWNTRAINED] = {"pcie-downtrained",
                                   "Power the node off and reseat the card and its riser. If "
                                   "lspci -vv still shows the link downgraded, check the slot's "
                                   "BIOS settings or swap the card."},
    [FS_CAUSE_LINK_SPEED] = {"link-speed", "Check the switch port's speed setting, then reseat or "
                                           "swap the cable and its optics."},
    [FS_CAUSE_PFC_STORM] = {"pfc-storm",
                            "Shut this port before its pauses spread, then reset the card or "
                            "reboot the node. Turn on the switch's PFC watchdog."},
    [FS_CAUSE_FEC_MISMATCH] = {"fec-mismatch",
                               "Set the peers' FEC mode on both the port (ethtool --set-fec) and "
                               "its switch port."},
    [FS_CAUSE_BAD_OPTIC] = {"bad-optic", "Clean and reseat the fibre at both ends. If the errors "
                                         "stay, swap the cable, then each optic."},
    [FS_CAUSE_LINK_FLAP] = {"link-flap", "Reseat or swap the cable and its optics, then confirm "
                                         "with --soak that the link stays up."},
    [FS_CAUSE_SLOW_RECEIVER] = {"slow-receiver",
                                "The host cannot drain this port. Check the card's PCIe path, "
                                "ACS and IOMMU settings, its NUMA node's memory, and what else "
                                "runs on the node."},
    [FS_CAUSE_LOSSY_PRIORITY] = {"lossy-priority",
                                 "Set --traffic-class or NCCL_IB_TC to a class that maps to a PFC "
                                 "priority, and check the trust mode and PFC settings of the "
                                 "port and its switch."},
    [FS_CAUSE_PACKET_LOSS] = {"packet-loss",
                              "Read the switch port's error and drop counters: CRC errors there "
                              "mean the cable or an optic, and drops mean buffer or PFC settings."},
    [FS_CAUSE_CONGESTION] = {"congestion",
                             "The network is holding this traffic back, so look at the switches "
                             "and not the node: uplinks, ECMP spread, and any port that sends "
                             "pauses."},
};

void fs_finding_set_cause(struct fs_finding *finding, enum fs_cause cause)
{
    if (cause == FS_CAUSE_NONE ||
        (*finding->cause && strcmp(finding->cause, causes[cause].slug) != 0))
        return;
    FS_COPY(finding->cause, causes[cause].slug);
    FS_COPY(finding->next_step, causes[cause].remedy);
}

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

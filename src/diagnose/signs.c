/* What a port's counters and inventory bring to the question of whose fault its rate is. */
#include <math.h>

#include "base/array.h"
#include "diagnose/diagnose.h"
#include "diagnose/symptom.h"

static float share_of_time(const struct fs_subject *subject, enum fs_signal signal)
{
    return subject->activity->sustained[signal] / 1e6f;
}

struct fs_port_signs fs_read_signs(const struct fs_case *known, uint32_t node, uint32_t rail)
{
    struct fs_subject subject = fs_subject_at(known, node, rail);
    struct fs_symptoms symptoms;
    fs_examine_port(&subject, &symptoms);
    float ceiling = fs_subject_is_down(&subject) ? 0 : NAN;
    float drained = NAN;
    float paused = 0;
    for (const struct fs_symptom *symptom = symptoms.items;
         symptom < symptoms.items + symptoms.count; symptom++) {
        if (!(symptom->explains & FS_TROUBLE_SLOW))
            continue;
        if (symptom->cause == FS_CAUSE_LINK_SPEED)
            ceiling = fminf(ceiling, (float)subject.port->info.link_gbps);
        else if (symptom->cause == FS_CAUSE_PCIE_DOWNTRAINED)
            ceiling = fminf(ceiling, (float)fs_pcie_gbps(subject.port));
        else if (symptom->cause == FS_CAUSE_SLOW_RECEIVER || symptom->cause == FS_CAUSE_PFC_STORM)
            drained = (1 - share_of_time(&subject, FS_SIGNAL_PAUSE_TX_US)) *
                      known->verdict->scores[subject.port - known->run->ports].baseline_gbps;
    }
    /* Any fault of its own comes before congestion, and rules out that it is only a victim. */
    if (fs_first_cause(&symptoms, FS_TROUBLE_SLOW) == FS_CAUSE_CONGESTION)
        paused = share_of_time(&subject, FS_SIGNAL_PAUSE_RX_US);
    return (struct fs_port_signs){.ceiling_gbps = {ceiling, fminf(ceiling, drained)},
                                  .paused = paused};
}

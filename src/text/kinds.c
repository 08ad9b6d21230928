#include "text/kinds.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"

static const struct fs_file_kind kinds[] = {
    {"switchguid=", true, FS_FILE_OF_CABLING, "ibnetdiscover's dump of a fabric"},
    {"caguid=", true, FS_FILE_OF_CABLING, "ibnetdiscover's dump of a fabric"},
    {"\"S-0", false, FS_FILE_OF_CABLING, "ibnetdiscover's dump of a fabric"},
    {")==>", false, FS_FILE_OF_CABLING, "iblinkinfo's dump of a fabric"},
    {"START_NODES", true, FS_FILE_OF_CABLING, "ibdiagnet's dump of a fabric"},
    {"SystemGUID:", false, FS_FILE_OF_CABLING, "a subnet manager's dump of a fabric"},
    {"Unicast lids", true, FS_FILE_OF_CABLING, "a dump of a fabric's forwarding tables"},
    {"LLDP neighbors:", true, FS_FILE_OF_CABLING, "a dump of a fabric's LLDP neighbours"},
    {".chassis.name=", false, FS_FILE_OF_CABLING, "a dump of a fabric's LLDP neighbours"},
    {"a,a_port,b,b_port", true, FS_FILE_OF_CABLING, "a table of a fabric's cables"},
    {"\" -- \"", false, FS_FILE_OF_CABLING, "a DOT graph of a fabric's cables"},
    {"SwitchName=", true, FS_FILE_OF_LEAVES, "Slurm's topology"},
    {"BlockName=", true, FS_FILE_OF_LEAVES, "Slurm's topology"},
    {"- topology:", true, FS_FILE_OF_LEAVES, "Slurm's topology.yaml"},
    {"t_typical[", false, FS_FILE_OF_OTHER, "perftest's output of latencies only"},
    {"BW average[", false, FS_FILE_OF_RATES, "perftest's own output, which has no host names"},
    {"Latency (us)", false, FS_FILE_OF_OTHER, "a table of latencies only"},
    {"# OSU MPI", true, FS_FILE_OF_RATES, "an OSU benchmark's output, which has no host names"},
    {"[ ID] Interval", true, FS_FILE_OF_RATES, "iperf's output for one pair"},
    {"\"sum_received\"", false, FS_FILE_OF_RATES, "iperf3's JSON for one pair"},
    {"<system version=", true, FS_FILE_OF_OTHER, "NCCL's description of the inside of one host"},
    {"NodeName=", true, FS_FILE_OF_OTHER, "Slurm's list of nodes, which has no switches or rates"},
};

const char *fs_find_line(const char *text, const char *marker)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        if (strncasecmp(line, marker, strlen(marker)) == 0)
            return line;
    }
    return NULL;
}

const struct fs_file_kind *fs_file_kind_of(const char *head)
{
    for (size_t i = 0; i < FS_COUNT(kinds); i++)
        if (kinds[i].opens_line ? fs_find_line(head, kinds[i].marker)
                                : strstr(head, kinds[i].marker))
            return &kinds[i];
    return NULL;
}

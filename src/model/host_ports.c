#include "model/host_ports.h"

enum fs_memory_kind fs_run_memory(const struct fs_run *run)
{
    return fs_facts_equal(&run->settings, "memory", fs_memory_names[FS_MEMORY_GPU])
               ? FS_MEMORY_GPU
               : FS_MEMORY_HOST;
}

static int find_by_fact(const struct fs_host_tree *host, enum fs_host_kind kind,
                        const struct fs_port *port, const char *fact)
{
    const char *name = fs_facts_get(&port->facts, fact);
    return name ? fs_host_find(host, kind, name) : FS_NO_PART;
}

int fs_port_gpu(const struct fs_host_tree *host, const struct fs_port *port)
{
    return find_by_fact(host, FS_HOST_GPU, port, "gpu");
}

int fs_port_data_direct(const struct fs_host_tree *host, const struct fs_port *port)
{
    return find_by_fact(host, FS_HOST_CARD, port, "data_direct_function");
}

int fs_port_card(const struct fs_host_tree *host, const struct fs_port *port, int target)
{
    int direct = fs_port_data_direct(host, port);
    if (direct != FS_NO_PART && target != FS_NO_PART && host->parts[target].kind == FS_HOST_GPU &&
        fs_host_route(host, direct, target).distance <= FS_DISTANCE_PXB)
        return direct;
    return fs_host_find(host, FS_HOST_CARD, *port->info.pci ? port->info.pci : port->info.device);
}

#include "mpi/identity.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/interfaces.h"

/* A rank that came in through sshd has lost the pod's variables, but its first process has them. */
static bool find_pod_variable(const char *name, char value[FS_NAME_SIZE])
{
    fs_copy(value, FS_NAME_SIZE, getenv(name));
    FILE *environment = value[0] ? NULL : fopen("/proc/1/environ", "re");
    if (!environment)
        return value[0] != '\0';
    char *entry = NULL;
    size_t capacity = 0;
    size_t length = strlen(name);
    while (!value[0] && getdelim(&entry, &capacity, '\0', environment) > 0)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            fs_copy(value, FS_NAME_SIZE, entry + length + 1);
    free(entry);
    fclose(environment);
    return value[0] != '\0';
}

static void list_addresses(struct fs_node *node)
{
    struct fs_interface *interfaces;
    size_t count;
    struct fs_error unused;
    if (!fs_interfaces_list(&interfaces, &count, &unused))
        return;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        char address[64];
        fs_address_text(interfaces[i].address, address);
        if (!interfaces[i].loopback && used + strlen(address) + 2 <= sizeof node->addresses)
            used += (size_t)snprintf(node->addresses + used, sizeof node->addresses - used, "%s%s",
                                     used ? " " : "", address);
    }
    free(interfaces);
}

void fs_identify(struct fs_hello *hello)
{
    struct fs_node *node = &hello->node;
    char service[FS_NAME_SIZE];
    if (gethostname(hello->host, sizeof hello->host - 1) != 0 || !hello->host[0])
        FS_COPY(hello->host, "localhost");
    if (!find_pod_variable("K8S_NODE_NAME", node->kubernetes_name) &&
        find_pod_variable("KUBERNETES_SERVICE_HOST", service))
        find_pod_variable("NODE_NAME", node->kubernetes_name);

    /* The launcher knows it where ssh started this rank, and slurmd where srun did. */
    const char *slurm_name = getenv("FABSWEEP_SLURM_NAME");
    FS_COPY(node->slurm_name, slurm_name ? slurm_name : getenv("SLURMD_NODENAME"));

    const char *chosen = getenv("FABSWEEP_NODE_NAME");
    if (!chosen || !*chosen)
        chosen = node->kubernetes_name[0] ? node->kubernetes_name : hello->host;
    FS_COPY(node->name, chosen);
    list_addresses(node);
}

/* The readers of counters and inventory, with stand-ins for sysfs, ioctls and netlink. */
#include <inttypes.h>
#include <stdio.h>

#include "probe_bench.h"

struct fs_probe *probe;
struct fs_port port;

static void release(void)
{
    fs_probe_close(probe);
    probe = NULL;
    fs_facts_clear(&port.facts);
}

int close_probe(void **state)
{
    release();
    return leave_scratch(state);
}

void take_inventory(void)
{
    struct fs_error error;
    assert_true(fs_probe_inventory(probe, &port, &error));
}

void open_probe(struct fs_port_info info, const char *counter_map)
{
    struct fs_error error;
    release();
    struct fs_probe_host *host = fs_probe_host_create("sys", counter_map, &error);
    if (!host)
        fail_msg("%s", error.text);
    port.info = info;
    probe = fs_probe_open(host, &info, &error);
    fs_probe_host_destroy(host);
    assert_non_null(probe);
    take_inventory();
}

const char *sample(void)
{
    static const char *const states[] = {NULL, "saturated", "reset", "unreadable"};
    struct fs_delta deltas[FS_MAX_DELTAS];
    size_t found = fs_probe_sample(probe, deltas);
    const char *text = "";
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        for (const struct fs_delta *delta = deltas; delta < deltas + found; delta++)
            if (delta->signal == signal)
                text = text_of("%s%s%s%s=%s", text, *text ? " " : "", fs_signal_names[signal],
                               delta->priority < 0 ? "" : text_of("[%d]", delta->priority),
                               delta->state ? states[delta->state]
                                            : text_of("%" PRIu64, delta->value));
    return text;
}

const char *fact(const char *name)
{
    const char *value = fs_facts_get(&port.facts, name);
    return value ? value : "(none)";
}

/* Given a sysfs root, a device, a port and its interface, prints what is read there. */
static int describe(char **words)
{
    struct fs_error error;
    struct fs_probe_host *host = fs_probe_host_create(words[0], NULL, &error);
    snprintf(port.info.device, sizeof port.info.device, "%s", words[1]);
    snprintf(port.info.interface, sizeof port.info.interface, "%s", words[3]);
    port.info.number = (uint32_t)(words[2][0] - '0');
    probe = host ? fs_probe_open(host, &port.info, &error) : NULL;
    fs_probe_host_destroy(host);
    if (!probe || !fs_probe_inventory(probe, &port, &error))
        return 1;
    printf("pci=%s\nlink_gbps=%g\nsample=%s\nsignals=", port.info.pci, port.info.link_gbps,
           sample());
    for (unsigned signal = 0; signal < FS_SIGNAL_COUNT; signal++)
        if (port.info.signals & FS_SIGNAL_BIT(signal))
            printf("%s ", fs_signal_names[signal]);
    for (size_t i = 0; i < port.facts.count; i++)
        printf("\n%s=%s", port.facts.items[i].name, port.facts.items[i].value);
    release();
    return 0;
}

int main(int argc, char **argv)
{
    return argc == 5 ? describe(argv + 1) : run_counter_tests() + run_inventory_tests();
}

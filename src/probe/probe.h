/* Reads one port's counters and health from the kernel. One thread at a time may use a probe. */
#ifndef FS_PROBE_PROBE_H
#define FS_PROBE_PROBE_H

#include "model/run.h"

/* What all of a host's probes share: the sysfs root and the table of counter names. */
struct fs_probe_host;
struct fs_probe;

/* `counter_map` is a user's file of further names, or NULL. */
struct fs_probe_host *fs_probe_host_create(const char *sysfs_root, const char *counter_map,
                                           struct fs_error *error);
void fs_probe_host_destroy(struct fs_probe_host *host);

/* Reading an optical module can take many seconds. */
void fs_probe_host_skip_modules(struct fs_probe_host *host);

/* Probes that are opened from now on add all that they read to the facts: see capture.h. */
void fs_probe_host_capture(struct fs_probe_host *host);

/*
 * Finds the port by `device`, `number` and `interface`; over TCP `device` is "". What cannot be
 * read is absent, so this fails only when out of memory. It takes the first sample.
 */
struct fs_probe *fs_probe_open(const struct fs_probe_host *host, const struct fs_port_info *port,
                               struct fs_error *error);
void fs_probe_close(struct fs_probe *probe);

/*
 * Fills `pci`, `link_gbps` and `signals`, and sets the facts (docs/counters.md lists them). It is
 * slow: call it before the sweep, and again after it to record what the traffic changed.
 */
bool fs_probe_inventory(struct fs_probe *probe, struct fs_port *port, struct fs_error *error);

/* Whether what is sent on `interface` may leave by the port. It reads no device, so cannot hang. */
bool fs_probe_carries(const struct fs_probe *probe, const char *interface);

#define FS_MAX_DELTAS 96

/* What changed since the last sample: at most one delta for a signal and priority. */
size_t fs_probe_sample(struct fs_probe *probe, struct fs_delta deltas[FS_MAX_DELTAS]);

/* How far the counters may lag behind the wire, in nanoseconds. */
uint64_t fs_probe_lag(const struct fs_probe *probe);

/* Bytes that anyone moved since the last call, in the busier direction; false if unknown. */
bool fs_probe_traffic(struct fs_probe *probe, uint64_t *bytes);

#endif

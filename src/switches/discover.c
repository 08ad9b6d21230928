#include "switches/discover.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/folder.h"
#include "switches/cabling.h"
#include "switches/workers.h"
#include "text/json.h"
#include "topology/fabric_json.h"

#define LEAST_PATIENCE (2100 * FS_MILLISECOND) /* a silent switch has failed by then */
#define TIMEOUTS_FOR_A_SUBNET 20

struct survey {
    struct fs_access *access;
    struct fs_view *views;
    size_t answered;
};

static bool take_view(void *context, size_t job, const char *bytes, size_t size,
                      const char *problem, struct fs_error *error)
{
    struct survey *survey = context;
    survey->answered += !problem;
    FS_TAKE_TEXT(survey->access->targets[job].problem, problem);
    return problem || fs_view_read(&survey->views[job], bytes, size) || FS_NO_MEMORY(error);
}

static bool read_views(struct survey *survey, struct fs_error *error)
{
    const struct fs_access *access = survey->access;
    struct fs_workers workers = {0};
    bool done = true;
    uint64_t started = fs_now(), until = UINT64_MAX;
    for (size_t next = 0;
         done && (next < access->target_count || workers.count > 0) && fs_now() < until;) {
        if (access->hurried && until == UINT64_MAX && next == access->target_count &&
            survey->answered >= workers.count)
            until = fs_now() + LEAST_PATIENCE + 2 * (fs_now() - started);
        struct fs_request request = {access, &access->targets[next], FS_SUBJECT_CABLING,
                                     fs_now() + fs_nanoseconds(access->options->timeout)};
        done = next < access->target_count && workers.count < access->parallel
                   ? fs_workers_start(&workers, next++, fs_access_read, &request, request.deadline,
                                      error)
                   : fs_workers_wait(&workers, until, take_view, survey, error);
    }
    for (size_t i = 0; i < workers.count; i++)
        FS_COPY(access->targets[workers.items[i].job].problem,
                "it was much slower than the others");
    fs_workers_abandon(&workers);
    return done;
}

static bool ask_each(struct fs_access *access, struct fs_discovery *discovery,
                     struct fs_error *error)
{
    struct survey survey = {access, calloc(access->target_count, sizeof *survey.views), 0};
    if (!survey.views)
        return FS_NO_MEMORY(error);
    struct fs_fabric fabric = {0};
    bool done = read_views(&survey, error) && fs_join_cabling(access->targets, survey.views,
                                                              access->target_count, &fabric, error);
    for (size_t i = 0; i < access->target_count; i++)
        fs_view_clear(&survey.views[i]);
    free(survey.views);
    done = done && ((discovery->document = fs_fabric_json(&fabric)) || FS_NO_MEMORY(error));
    fs_fabric_clear(&fabric);
    return done && fs_fabric_from_json(discovery->document, &discovery->fabric, error);
}

static bool explore(const void *context, FILE *result, struct fs_error *error)
{
    const struct fs_access *access = context;
    struct fs_fabric fabric = {0};
    bool done = access->way->explore(access, &fabric, error) &&
                fs_json_print(fs_fabric_json(&fabric), result, error);
    fs_fabric_clear(&fabric);
    return done;
}

static bool take_document(void *context, size_t job, const char *bytes, size_t size,
                          const char *problem, struct fs_error *error)
{
    (void)job;
    struct fs_discovery *discovery = context;
    if (problem)
        return FS_FAIL(error, "the subnet: %s", problem);
    discovery->document = json_loadb(bytes, size, 0, NULL);
    return discovery->document ? fs_fabric_from_json(discovery->document, &discovery->fabric, error)
                               : FS_NO_MEMORY(error);
}

static bool list_switches(struct fs_access *access, const struct fs_fabric *fabric,
                          struct fs_error *error)
{
    uint16_t *lids = calloc(fabric->device_count + 1, sizeof *lids);
    access->targets = calloc(FS_MAX_SWITCHES, sizeof *access->targets);
    bool done = (lids && access->targets) || FS_NO_MEMORY(error);
    for (uint32_t way = 0; done && way < 2 * fabric->cable_count; way++)
        lids[fs_way_from(fabric, way)->device] = fs_way_from(fabric, way)->lid;
    for (size_t i = 0; done && i < fabric->device_count; i++) {
        const struct fs_device *device = &fabric->devices[i];
        if (!device->is_switch)
            continue;
        done = access->target_count < FS_MAX_SWITCHES ||
               FS_FAIL(error, "the subnet has over %d switches", FS_MAX_SWITCHES);
        if (!done)
            break;
        struct fs_target *target = &access->targets[access->target_count++];
        *target = (struct fs_target){.guid = device->guid, .lid = lids[i]};
        FS_COPY(target->name, device->name);
        FS_COPY(target->problem, device->unread ? "it did not give its forwarding table" : "");
    }
    free(lids);
    return done && (access->target_count > 0 || FS_FAIL(error, "the subnet has no switch"));
}

static bool ask_subnet(struct fs_access *access, struct fs_discovery *discovery,
                       struct fs_error *error)
{
    struct fs_workers workers = {0};
    uint64_t deadline = fs_now() + fs_nanoseconds(TIMEOUTS_FOR_A_SUBNET * access->options->timeout);
    bool done = fs_workers_start(&workers, 0, explore, access, deadline, error);
    while (done && workers.count > 0)
        done = fs_workers_wait(&workers, UINT64_MAX, take_document, discovery, error);
    fs_workers_abandon(&workers);
    return done && list_switches(access, &discovery->fabric, error);
}

bool fs_discover(struct fs_access *access, struct fs_discovery *discovery, struct fs_error *error)
{
    if (!(access->way->explore ? ask_subnet : ask_each)(access, discovery, error))
        return false;
    for (size_t i = 0; i < access->target_count; i++) {
        const struct fs_target *target = &access->targets[i];
        if (*target->problem) {
            fs_say("%s is unread: %s", target->name, target->problem);
            discovery->unread++;
        }
    }
    return discovery->unread < access->target_count || access->hurried ||
           FS_FAIL(error, "no switch could be read");
}

static bool write_document(FILE *stream, const void *discovery, struct fs_error *error)
{
    return fs_json_print(json_incref(((const struct fs_discovery *)discovery)->document), stream,
                         error);
}

bool fs_discovery_write(const struct fs_discovery *discovery, const char *path,
                        struct fs_error *error)
{
    if (strcmp(path, "-") == 0)
        return write_document(stdout, discovery, error);
    return fs_replace_file(path, write_document, discovery, error);
}

void fs_discovery_clear(struct fs_discovery *discovery)
{
    json_decref(discovery->document);
    fs_fabric_clear(&discovery->fabric);
    *discovery = (struct fs_discovery){0};
}

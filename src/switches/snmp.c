#include <stdlib.h>

#include "base/clock.h"
#include "switches/access.h"
#include "switches/snmp_walk.h"

static bool walk_subject(struct fs_snmp_session *session, enum fs_subject subject,
                         struct fs_snmp_tables *tables, struct fs_error *error)
{
    if (!(tables->view->head.subjects & subject))
        return true;
    size_t count;
    struct fs_snmp_column *columns = fs_snmp_columns(tables->map, subject, &count);
    bool done =
        columns ? fs_snmp_walk(session, columns, count, tables, error) : FS_NO_MEMORY(error);
    free(columns);
    return done;
}

static bool read_switch(const struct fs_request *request, struct fs_view *view,
                        struct fs_error *error)
{
    struct fs_snmp_tables tables = {.map = &request->access->map, .view = view};
    struct fs_snmp_session *session =
        fs_snmp_open(request->target->address, request->deadline, error);
    bool done = session && walk_subject(session, FS_SUBJECT_COUNTERS, &tables, error);
    view->head.clock = fs_now();
    done = done && walk_subject(session, FS_SUBJECT_OPTICS, &tables, error) &&
           walk_subject(session, FS_SUBJECT_CABLING, &tables, error);
    fs_snmp_close(session);
    return fs_snmp_finish(&tables, done, error);
}

const struct fs_way_in fs_snmp = {
    .name = "snmp", .parallel = 128, .prepare = fs_snmp_prepare, .read = read_switch};

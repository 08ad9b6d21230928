#include "switches/snmp_walk.h"

#include <net-snmp/net-snmp-config.h>

#include <net-snmp/net-snmp-includes.h>

#include "base/array.h"
#include "base/clock.h"

#define CELLS_A_REQUEST 60
#define COLUMNS_A_REQUEST 20
#define MOST_CELLS 1000000

struct fs_snmp_session {
    void *handle;
    netsnmp_session *settings;
    uint64_t deadline;
    long cells_a_request; /* fewer for an agent that cannot send so many */
    size_t cells;
    bool answered;
};

struct cursor {
    const struct fs_snmp_column *column;
    oid root[MAX_OID_LEN], last[MAX_OID_LEN];
    size_t root_length, last_length;
    bool ended;
};

/* The library would quote a line of snmp.conf that it cannot read, secret and all. */
void fs_snmp_prepare(void)
{
    netsnmp_register_loghandler(NETSNMP_LOGHANDLER_NONE, LOG_DEBUG);
    setenv("MIBS", "", 1);
    setenv("MIBDIRS", "", 1);
    netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_DISABLE_PERSISTENT_LOAD, 1);
    netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_DISABLE_PERSISTENT_SAVE, 1);
    init_snmp("fabsweep");
}

static bool explain(const struct fs_snmp_session *session, int code, struct fs_error *error)
{
    if (code == SNMPERR_TIMEOUT && session->answered)
        return FS_FAIL(error, "it stopped answering, or its replies were cut off, after %zu values",
                       session->cells);
    if (code == SNMPERR_TIMEOUT)
        return FS_FAIL(error, "no valid SNMP reply; it is down, or snmp.conf has the wrong "
                              "community or privacy password");
    if (code == SNMPERR_BAD_ADDRESS)
        return FS_FAIL(error, "its name does not resolve");
    /* Cut short, since the library adds its last detail in brackets. */
    const char *text = snmp_api_errstring(code), *detail = strstr(text, " (");
    return FS_FAIL(error, "SNMP: %.*s; check snmp.conf",
                   (int)(detail ? (size_t)(detail - text) : strlen(text)), text);
}

/* Takes the request. The caller frees the reply. */
static netsnmp_pdu *ask(struct fs_snmp_session *session, netsnmp_pdu *request,
                        struct fs_error *error)
{
    netsnmp_pdu *reply = NULL;
    int status = snmp_sess_synch_response(session->handle, request, &reply);
    if (status == STAT_SUCCESS && reply)
        return reply;
    snmp_free_pdu(reply);
    explain(session, status == STAT_TIMEOUT ? SNMPERR_TIMEOUT : session->settings->s_snmp_errno,
            error);
    return NULL;
}

/* The transport comes first, because opening it reads hosts/NAME.conf. */
static bool connect_to(struct fs_snmp_session *session, const char *address, struct fs_error *error)
{
    netsnmp_transport *transport =
        netsnmp_tdomain_transport_full("snmp", address, 0, "udp,udp6", NULL);
    if (!transport)
        return explain(session, SNMPERR_BAD_ADDRESS, error);
    netsnmp_session settings;
    snmp_sess_init(&settings);
    const char *community = netsnmp_ds_get_string(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_COMMUNITY);
    const char *user = netsnmp_ds_get_string(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_SECNAME);
    int version = netsnmp_ds_get_int(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_SNMPVERSION);
    bool secure = version == NETSNMP_DS_SNMP_VERSION_3 || (version == 0 && user);
    if (version == NETSNMP_DS_SNMP_VERSION_1 || !(secure ? user : community)) {
        netsnmp_transport_free(transport);
        return FS_FAIL(error, "~/.snmp/snmp.conf needs defVersion 2c and defCommunity, or "
                              "defVersion 3 and defSecurityName with its passwords");
    }
    settings.version = secure ? SNMP_VERSION_3 : SNMP_VERSION_2c;
    settings.peername = (char *)address;
    settings.flags |= SNMP_FLAGS_DONT_PROBE;
    session->handle = snmp_sess_add(&settings, transport, NULL, NULL);
    session->settings = session->handle ? snmp_sess_session(session->handle) : NULL;
    return session->handle ||
           FS_FAIL(error, "cannot use snmp.conf; a password has at least 8 characters");
}

/* With one retry, so that a silent switch costs two seconds and not six. */
static bool greet(struct fs_snmp_session *session, struct fs_error *error)
{
    static const oid uptime[] = {1, 3, 6, 1, 2, 1, 1, 3, 0};
    netsnmp_pdu *request = snmp_pdu_create(SNMP_MSG_GET);
    if (!request || !snmp_add_null_var(request, uptime, FS_COUNT(uptime)))
        return FS_NO_MEMORY(error);
    int retries = session->settings->retries;
    session->settings->retries = FS_MIN(retries, 1);
    netsnmp_pdu *reply = ask(session, request, error);
    session->settings->retries = retries;
    session->answered = reply != NULL;
    snmp_free_pdu(reply);
    return session->answered;
}

struct fs_snmp_session *fs_snmp_open(const char *address, uint64_t deadline, struct fs_error *error)
{
    struct fs_snmp_session *session = calloc(1, sizeof *session);
    if (!session) {
        fs_error_set(error, "out of memory");
        return NULL;
    }
    *session = (struct fs_snmp_session){.deadline = deadline, .cells_a_request = CELLS_A_REQUEST};
    if (connect_to(session, address, error) && greet(session, error))
        return session;
    fs_snmp_close(session);
    return NULL;
}

void fs_snmp_close(struct fs_snmp_session *session)
{
    if (session && session->handle)
        snmp_sess_close(session->handle);
    free(session);
}

static void write_index(const oid *numbers, size_t count, char *text, size_t size)
{
    size_t at = 0;
    *text = '\0';
    for (size_t i = 0; i < count && at < size; i++)
        at += (size_t)snprintf(text + at, size - at, i ? ".%lu" : "%lu", (unsigned long)numbers[i]);
}

static struct fs_snmp_cell cell_of(const netsnmp_variable_list *variable, size_t root_length)
{
    struct fs_snmp_cell cell = {.type = FS_CELL_OTHER};
    write_index(variable->name + root_length, variable->name_length - root_length, cell.index,
                sizeof cell.index);
    switch (variable->type) {
    case ASN_COUNTER64:
        cell.type = FS_CELL_NUMBER;
        cell.count =
            (uint64_t)variable->val.counter64->high << 32 | (uint32_t)variable->val.counter64->low;
        cell.level = (double)cell.count;
        break;
    case ASN_COUNTER:
    case ASN_GAUGE:
    case ASN_TIMETICKS:
    case ASN_INTEGER:
        cell.type = variable->type == ASN_COUNTER ? FS_CELL_NARROW_COUNTER : FS_CELL_NUMBER;
        cell.count = (uint32_t)*variable->val.integer;
        cell.level = variable->type == ASN_INTEGER ? (int32_t)cell.count : (double)cell.count;
        break;
    case ASN_OCTET_STR:
    case ASN_IPADDRESS:
        cell.type = FS_CELL_BYTES;
        cell.length = FS_MIN(variable->val_len, sizeof cell.bytes - 1);
        if (cell.length > 0)
            memcpy(cell.bytes, variable->val.string, cell.length);
        break;
    case ASN_OBJECT_ID:
        cell.type = FS_CELL_BYTES;
        write_index(variable->val.objid, variable->val_len / sizeof(oid), cell.bytes,
                    sizeof cell.bytes);
        cell.length = strlen(cell.bytes);
        break;
    default:
        break;
    }
    return cell;
}

static bool advance(struct fs_snmp_session *session, struct cursor *cursor,
                    const netsnmp_variable_list *variable, struct fs_snmp_tables *tables,
                    struct fs_error *error)
{
    cursor->ended |= variable->type == SNMP_ENDOFMIBVIEW || variable->type == SNMP_NOSUCHOBJECT ||
                     netsnmp_oid_is_subtree(cursor->root, cursor->root_length, variable->name,
                                            variable->name_length) != 0;
    if (cursor->ended)
        return true;
    if (++session->cells > MOST_CELLS || variable->name_length > MAX_OID_LEN ||
        snmp_oid_compare(variable->name, variable->name_length, cursor->last,
                         cursor->last_length) <= 0)
        return FS_FAIL(error, "the walk of %s does not end: its OIDs repeat, or pass a million",
                       cursor->column->oid);
    cursor->last_length = variable->name_length;
    memcpy(cursor->last, variable->name, variable->name_length * sizeof(oid));
    struct fs_snmp_cell cell = cell_of(variable, cursor->root_length);
    return fs_snmp_take(tables, cursor->column, &cell, error);
}

static bool step(struct fs_snmp_session *session, struct cursor *const *cursors, size_t count,
                 struct fs_snmp_tables *tables, struct fs_error *error)
{
    if (fs_time_left(session->deadline) == 0)
        return FS_FAIL(error, "the walk of %s did not end in time (--timeout), after %zu values",
                       cursors[0]->column->oid, session->cells);
    netsnmp_pdu *request = snmp_pdu_create(SNMP_MSG_GETBULK);
    for (size_t i = 0; i < count; i++)
        if (!request || !snmp_add_null_var(request, cursors[i]->last, cursors[i]->last_length))
            return FS_NO_MEMORY(error);
    request->non_repeaters = 0;
    request->max_repetitions = session->cells_a_request / (long)count;
    netsnmp_pdu *reply = ask(session, request, error);
    if (!reply)
        return false;
    bool done = true;
    if (reply->errstat != SNMP_ERR_NOERROR || !reply->variables) {
        session->cells_a_request /= 2;
        done = session->cells_a_request > 0 ||
               FS_FAIL(error, "it refused to read %s: %s", cursors[0]->column->oid,
                       reply->errstat ? snmp_errstring((int)reply->errstat) : "an empty reply");
    } else {
        size_t at = 0;
        for (netsnmp_variable_list *got = reply->variables; done && got; got = got->next_variable)
            done = advance(session, cursors[at++ % count], got, tables, error);
    }
    snmp_free_pdu(reply);
    return done;
}

static void start_cursor(struct cursor *cursor, const struct fs_snmp_column *column)
{
    cursor->column = column;
    for (const char *at = column->oid; *at && cursor->root_length < MAX_OID_LEN;) {
        char *end;
        cursor->root[cursor->root_length++] = (uint32_t)strtoul(at, &end, 10);
        at = end + (*end != '\0');
    }
    cursor->last_length = cursor->root_length;
    memcpy(cursor->last, cursor->root, sizeof cursor->last);
}

bool fs_snmp_walk(struct fs_snmp_session *session, const struct fs_snmp_column *columns,
                  size_t count, struct fs_snmp_tables *tables, struct fs_error *error)
{
    struct cursor *cursors = calloc(COLUMNS_A_REQUEST, sizeof *cursors);
    if (!cursors)
        return FS_NO_MEMORY(error);
    bool done = true;
    for (size_t next = 0; done;) {
        struct cursor *active[COLUMNS_A_REQUEST];
        size_t width = 0;
        for (size_t i = 0; i < COLUMNS_A_REQUEST && (long)width < session->cells_a_request; i++) {
            if ((!cursors[i].column || cursors[i].ended) && next < count) {
                cursors[i] = (struct cursor){0};
                start_cursor(&cursors[i], &columns[next++]);
            }
            if (cursors[i].column && !cursors[i].ended)
                active[width++] = &cursors[i];
        }
        if (width == 0)
            break;
        done = step(session, active, width, tables, error);
    }
    free(cursors);
    return done;
}

/* Each path is a call of its own, since a switch refuses a whole call for one path that it lacks.
 */
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "switches/access.h"
#include "switches/gnmi_wire.h"
#include "switches/netrc.h"

#define DEFAULT_PORT 9339
#define CONNECT_MS 3000L
#define LONGEST_SILENCE (10 * FS_SECOND)
#define NO_STATUS (-1)
#define UNAUTHENTICATED 16

static const enum fs_gnmi_encoding encodings[] = {FS_GNMI_JSON_IETF, FS_GNMI_PROTO, FS_GNMI_JSON};

struct client {
    const struct fs_request *request;
    struct fs_login login;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    char curl_problem[CURL_ERROR_SIZE];
    struct fs_gnmi_leaves leaves;
    int encoding;      /* in `encodings`, once one has worked; else -1 */
    unsigned silences; /* in a row */
    char refusal[160]; /* the first */
};

struct call {
    struct fs_gnmi_reply reply;
    size_t received;
    uint64_t heard_at;
    long status;
    char message[120];
    bool failed;
    struct fs_error *error;
};

enum ending {
    ANSWERED,
    REFUSED,
    SILENT,
    BROKEN,
};

static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    struct call *call = context;
    call->received += one * size;
    call->heard_at = fs_now();
    call->failed = !fs_gnmi_feed(&call->reply, bytes, size, call->error);
    return call->failed ? 0 : size;
}

static size_t take_header(char *bytes, size_t one, size_t size, void *context)
{
    struct call *call = context;
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)(one * size), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    if (strncasecmp(line, "grpc-status:", 12) == 0)
        call->status = strtol(line + 12, NULL, 10);
    if (strncasecmp(line, "grpc-message:", 13) == 0)
        FS_COPY(call->message, line + 13);
    return size;
}

static bool add_header(struct client *client, const char *name, const char *value)
{
    char line[sizeof client->login.password + 32];
    snprintf(line, sizeof line, "%s: %s", name, value);
    struct curl_slist *headers = *value ? curl_slist_append(client->headers, line) : NULL;
    client->headers = headers ? headers : client->headers;
    return headers || !*value;
}

static bool log_in(struct client *client, char *url, size_t size, struct fs_error *error)
{
    const char *address = client->request->target->address;
    bool bracketed = *address == '[';
    size_t length = strcspn(address + bracketed, bracketed ? "]" : ":");
    char host[FS_DEVICE_NAME_SIZE], port[16] = "";
    fs_copy(host, length + 1, address + bracketed);
    if (!strchr(address + length, ':') || address[strlen(address) - 1] == ']')
        snprintf(port, sizeof port, ":%d", DEFAULT_PORT);
    snprintf(url, size, "https://%s%s/gnmi.gNMI/Subscribe", address, port);
    return fs_netrc_find(client->request->access->options->netrc, host, &client->login, error) &&
           ((add_header(client, "content-type", "application/grpc") &&
             add_header(client, "te", "trailers") &&
             add_header(client, "username", client->login.user) &&
             add_header(client, "password", client->login.password)) ||
            FS_NO_MEMORY(error));
}

static bool open_client(struct client *client, struct fs_error *error)
{
    const struct fs_access_options *options = client->request->access->options;
    char url[FS_DEVICE_NAME_SIZE + 48];
    client->multi = curl_multi_init();
    CURL *easy = client->easy = curl_easy_init();
    if (!easy || !client->multi)
        return FS_NO_MEMORY(error);
    if (!log_in(client, url, sizeof url, error))
        return false;
    bool refused = curl_easy_setopt(easy, CURLOPT_URL, url) ||
                   curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS) ||
                   curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers) ||
                   curl_easy_setopt(easy, CURLOPT_NOPROXY, "*") ||
                   curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_MS) ||
                   curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->curl_problem) ||
                   curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body) ||
                   curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header) ||
                   curl_easy_setopt(easy, CURLOPT_SSLCERT, options->cert) ||
                   curl_easy_setopt(easy, CURLOPT_SSLKEY, options->key) ||
                   curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, options->insecure ? 0L : 1L) ||
                   curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, options->insecure ? 0L : 2L) ||
                   (options->ca && (curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca) ||
                                    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL)));
    return !refused || FS_FAIL(error, "this libcurl lacks HTTP/2 or TLS");
}

/* Returns curl's code once the transfer is over, and -1 if we are the ones to hang up. */
static int transfer(struct client *client, struct call *call)
{
    const struct fs_request *request = client->request;
    uint64_t patience =
        FS_MIN(LONGEST_SILENCE, fs_nanoseconds(request->access->options->timeout / 3));
    for (call->heard_at = fs_now();;) {
        int running, left;
        if (curl_multi_perform(client->multi, &running) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *message = curl_multi_info_read(client->multi, &left);
        if (message)
            return (int)message->data.result;
        uint64_t wait = fs_time_left(FS_MIN(request->deadline, call->heard_at + patience));
        if (call->reply.synced || wait == 0)
            return -1;
        curl_multi_poll(client->multi, NULL, 0, (int)(wait / FS_MILLISECOND) + 1, NULL);
    }
}

static enum ending broken(struct fs_error *error, const char *text, const char *more)
{
    fs_error_set(error, "%s%s", text, more);
    return BROKEN;
}

static enum ending judge_call(struct client *client, const struct call *call, int code,
                              struct fs_error *error)
{
    if (call->failed || call->reply.synced)
        return call->failed ? BROKEN : ANSWERED;
    if (call->status == UNAUTHENTICATED)
        return broken(error, "it refused the login; ",
                      *client->login.user ? "check its password in .netrc"
                                          : ".netrc has no entry for it");
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return broken(error, client->curl_problem, "; give the certificate's authority with --ca");
    if (call->received > 0)
        return broken(error, "its reply ",
                      code < 0 ? "did not end in time (--timeout)" : "was cut off");
    if (code > 0 && call->status == NO_STATUS)
        return broken(
            error,
            *client->curl_problem ? client->curl_problem : curl_easy_strerror((CURLcode)code), "");
    if (code < 0)
        return ++client->silences < 2 ? SILENT : broken(error, "it does not answer gNMI", "");
    /* Its own words are left out where they are about the login, which they might quote. */
    bool quotable = !*client->login.password || (!strstr(call->message, client->login.password) &&
                                                 !strchr(call->message, '%') &&
                                                 strlen(call->message) < sizeof call->message - 4);
    if (!*client->refusal)
        snprintf(client->refusal, sizeof client->refusal, "gRPC status %ld%s", call->status,
                 quotable ? call->message : "");
    return REFUSED;
}

static enum ending subscribe(struct client *client, const char *path, int encoding,
                             struct fs_error *error)
{
    uint8_t frame[FS_GNMI_REQUEST_SIZE];
    size_t size = fs_gnmi_request(path, encodings[encoding], frame);
    if (size == 0)
        return broken(error, "the switch map has a malformed path: ", path);
    struct call call = {.reply.leaves = &client->leaves, .status = NO_STATUS, .error = error};
    if (curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE, (long)size) ||
        curl_easy_setopt(client->easy, CURLOPT_COPYPOSTFIELDS, frame) ||
        curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, &call) ||
        curl_easy_setopt(client->easy, CURLOPT_HEADERDATA, &call) ||
        curl_multi_add_handle(client->multi, client->easy))
        return broken(error, "out of memory", "");
    int code = transfer(client, &call);
    curl_multi_remove_handle(client->multi, client->easy);
    free(call.reply.pending);
    enum ending ending = judge_call(client, &call, code, error);
    if (ending == ANSWERED)
        client->encoding = encoding;
    if (ending != SILENT)
        client->silences = 0;
    return ending;
}

static bool read_subjects(struct client *client, unsigned subjects, struct fs_error *error)
{
    const struct fs_switch_map *map = &client->request->access->map;
    for (size_t i = 0; i < map->count; i++) {
        if (map->rows[i].kind != FS_ROW_SUBSCRIBE || !(map->rows[i].subjects & subjects))
            continue;
        enum ending ending = REFUSED;
        for (int k = 0; ending == REFUSED && k < (int)FS_COUNT(encodings); k++)
            if (client->encoding < 0 || client->encoding == k)
                ending = subscribe(client, map->rows[i].pattern, k, error);
        if (ending == BROKEN)
            return false;
    }
    return true;
}

static bool read_switch(const struct fs_request *request, struct fs_view *view,
                        struct fs_error *error)
{
    struct client client = {
        .request = request, .leaves = {.map = &request->access->map, .view = view}, .encoding = -1};
    /* Speeds and modules' names come with the counters, so those are always read. */
    bool done = open_client(&client, error) && read_subjects(&client, FS_SUBJECT_COUNTERS, error);
    view->head.clock = fs_now();
    done =
        done && read_subjects(&client, request->subjects & ~(unsigned)FS_SUBJECT_COUNTERS, error);
    if (done && view->head.port_count == 0)
        done = FS_FAIL(error, "it serves no path of the switch map%s%s",
                       *client.refusal ? ": " : "", client.refusal);
    curl_easy_cleanup(client.easy);
    curl_multi_cleanup(client.multi);
    curl_slist_free_all(client.headers);
    return fs_gnmi_finish(&client.leaves, done, error);
}

static void prepare(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

const struct fs_way_in fs_gnmi = {
    .name = "gnmi", .parallel = 32, .prepare = prepare, .read = read_switch};

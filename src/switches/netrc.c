#include "switches/netrc.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "text/textfile.h"

#define MAX_FILE_BYTES (4 << 20)

enum entry {
    OTHER,
    DEFAULT,
    OWN,
};

struct search {
    const char *host;
    struct fs_login *login;
    enum entry best, current;
    char keyword[16]; /* whose value comes next */
    bool in_macro;
};

/* A word in quotes may hold blanks, and a backslash before a quote or a backslash. */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, " \t"), *at = word, *end = word;
    if (!*word)
        return NULL;
    bool quoted = *at == '"';
    for (at += quoted; *at && !strchr(quoted ? "\"" : " \t", *at); at++) {
        at += quoted && *at == '\\' && at[1];
        *end++ = *at;
    }
    *rest = at + (*at != '\0');
    *end = '\0';
    return word;
}

static void start_entry(struct search *search, enum entry entry)
{
    search->current = entry > search->best ? entry : OTHER;
    if (search->current != OTHER) {
        search->best = entry;
        *search->login = (struct fs_login){0};
    }
}

static void take_value(struct search *search, const char *word)
{
    if (strcasecmp(search->keyword, "machine") == 0)
        start_entry(search, strcasecmp(word, search->host) == 0 ? OWN : OTHER);
    else if (search->current != OTHER && strcasecmp(search->keyword, "login") == 0)
        FS_COPY(search->login->user, word);
    else if (search->current != OTHER && strcasecmp(search->keyword, "password") == 0)
        FS_COPY(search->login->password, word);
    search->in_macro = strcasecmp(search->keyword, "macdef") == 0;
    *search->keyword = '\0';
}

static void take_line(struct search *search, char *line)
{
    search->in_macro &= *line != '\0';
    for (const char *word; !search->in_macro && (word = next_word(&line));) {
        if (*search->keyword)
            take_value(search, word);
        else if (*word == '#')
            return;
        else if (strcasecmp(word, "default") == 0)
            start_entry(search, DEFAULT);
        else
            FS_COPY(search->keyword, word);
    }
}

bool fs_netrc_find(const char *path, const char *host, struct fs_login *login,
                   struct fs_error *error)
{
    *login = (struct fs_login){0};
    char usual[PATH_MAX];
    const char *home = getenv("HOME");
    snprintf(usual, sizeof usual, "%s/.netrc", home ? home : "");
    if (!path && access(usual, F_OK) != 0)
        return true;
    struct fs_textfile *file = fs_textfile_open(path ? path : usual, MAX_FILE_BYTES, error);
    struct search search = {.host = host, .login = login};
    bool done = file != NULL;
    for (char *line; done && (done = fs_textfile_next(file, &line, error)) && line;)
        take_line(&search, line);
    fs_textfile_close(file);
    return done;
}

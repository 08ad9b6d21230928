/* Private to import: the tests in one log of nccl-tests. */
#ifndef FS_FORMATS_IMPORT_NCCL_LOG_H
#define FS_FORMATS_IMPORT_NCCL_LOG_H

#include "model/run.h"
#include "text/textfile.h"

struct fs_nccl_size {
    double bytes;
    double total; /* of the out-of-place bus bandwidths in GB/s, over `rows` rows */
    uint32_t rows;
};

struct fs_nccl_test {
    char name[32]; /* "sendrecv"; "" if the log does not say */
    char hosts[2][FS_NAME_SIZE];
    uint32_t host_count; /* 3 stands for any more than two */
    uint32_t ranks;
    uint32_t file, line;
    uint8_t status; /* enum fs_status */
    bool finished;
    struct fs_nccl_size *sizes;
    size_t size_count, size_capacity;
};

/* All zero is empty. */
struct fs_nccl_tests {
    struct fs_nccl_test *items;
    size_t count, capacity;
};

bool fs_nccl_is_log(const char *head);

/* Appends the log's tests, each marked with the number `file`. */
bool fs_nccl_read_log(struct fs_textfile *log, uint32_t file, struct fs_nccl_tests *tests,
                      struct fs_error *error);
void fs_nccl_tests_clear(struct fs_nccl_tests *tests);

/* Cuts "bin/sendrecv_perf_mpi" to "sendrecv". */
void fs_nccl_test_name(const char *program, char name[32]);

#endif

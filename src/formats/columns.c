#include "formats/columns.h"

const char *const fs_column_names[FS_COLUMN_COUNT] = {
    "src",          "dst",           "rail",           "gbps",  "status",
    "slowest_gbps", "latency_us",    "latency_p99_us", "phase", "attempt",
    "step",         "offset",        "time",           "flags", "error",
    "src_leaf",     "src_link_gbps", "src_target",     "cause", "source",
    "mode",         "finished",      "memory"};

const char *const fs_cell_flag_names[FS_CELL_FLAG_COUNT] = {"one-way", "unsettled", "paced",
                                                            "verified"};

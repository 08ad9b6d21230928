/* What the switches' own counters add to a verdict. docs/switches.md gives the rules. */
#ifndef FS_VERDICT_SWITCHES_H
#define FS_VERDICT_SWITCHES_H

#include "verdict/verdict.h"

#define FS_SUSTAIN_SETTING "sustain"

/* Explains and narrows the findings that are there, and adds those that only counters show. */
bool fs_judge_switches(struct fs_verdict *verdict, struct fs_store *store, const struct fs_run *run,
                       struct fs_error *error);

/* The verdict of a run that has samples and nothing else. */
struct fs_verdict *fs_judge_watch(struct fs_store *store, const struct fs_run *run,
                                  struct fs_error *error);

#endif

/* What rank 0 says while it works: messages, a progress line, and the lines for a supervisor. */
#ifndef FS_MPI_PROGRESS_H
#define FS_MPI_PROGRESS_H

#include "mpi/settings.h"

/* Call once, before any thread that says something starts. */
void fs_progress_configure(const struct fs_settings *settings);

/* One line, with control characters defused. */
void fs_say(const char *format, ...) FS_PRINTF(1, 2);
void fs_complain(const char *text);

/* Rewrites one line on a terminal. Elsewhere it prints a plain line every few seconds. */
void fs_show_progress(const char *format, ...) FS_PRINTF(1, 2);
void fs_end_progress(void);

/* Prints "@fabsweep ..." under --supervised. */
void fs_tell_supervisor(const char *format, ...) FS_PRINTF(1, 2);

#endif

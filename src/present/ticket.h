/* One line of the work list in full, for someone who has neither the database nor the report. */
#ifndef FS_PRESENT_TICKET_H
#define FS_PRESENT_TICKET_H

#include <stdio.h>

#include "present/work_list.h"

#define FS_TICKET_INDENT 11 /* each line has a label, or none, padded to this width */

void fs_ticket_print(const struct fs_work_item *item, const struct fs_verdict *verdict,
                     const struct fs_run *run, FILE *stream);

#endif

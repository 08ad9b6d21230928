/* Private to src/rails: nodes that are cabled to each other, with a subnet for each cable. */
#ifndef FS_RAILS_SWITCHLESS_H
#define FS_RAILS_SWITCHLESS_H

#include "rails/rails.h"

/*
 * Gives each direct cable a rail of its own, counting from 0, and marks its ports `switchless`. A
 * port that has lost its far end gets one alone. False only when out of memory.
 */
bool fs_switchless_find(struct fs_rail_candidate *candidates, size_t count, uint32_t *cables);

#endif

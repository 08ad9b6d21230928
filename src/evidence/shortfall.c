#include "evidence/shortfall.h"

#include <math.h>

#include "base/array.h"
#include "model/run.h"

#define FEWEST_EDGES 4
#define STANDARD_ERRORS 4.5
#define EDGES_PER_DRAW 2 /* a collision slows two or more at once */

double fs_shortfall(const struct fs_share_tally *tallies, size_t count,
                    const struct fs_share_tally *own, double limit)
{
    float means[FS_MAX_NODES];
    size_t alike = 0;
    double squares = 0, edges = 0;
    for (size_t i = 0; own->count >= FEWEST_EDGES && i < FS_MIN(count, FS_COUNT(means)); i++) {
        const struct fs_share_tally *other = &tallies[i];
        if (other->sort != own->sort || other->count < FEWEST_EDGES)
            continue;
        squares += other->squares - other->sum * fs_share_tally_mean(other);
        edges += other->count - 1;
        if (other != own)
            means[alike++] = (float)fs_share_tally_mean(other);
    }
    if (alike == 0)
        return NAN;
    double like = fs_quantile(means, alike, 0.5);
    double mean = fs_share_tally_mean(own);
    double variance = fmax(squares, 0) / edges * EDGES_PER_DRAW / own->count;
    double error = sqrt(variance * (1 + 1 / (double)alike));
    return mean < limit * like && like - mean > STANDARD_ERRORS * error ? like : NAN;
}

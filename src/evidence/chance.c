#include "evidence/chance.h"

#include <math.h>

bool fs_beyond_chance(uint64_t count, uint64_t trials, double rate, double chance)
{
    double k = (double)count;
    double n = (double)trials;
    if (count > trials || k <= n * rate)
        return false;
    /* The binomial's first term, and a geometric series that bounds the rest. */
    double first =
        lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(rate) + (n - k) * log1p(-rate);
    double ratio = (n - k) / (k + 1) * rate / (1 - rate);
    return first - log1p(-ratio) < log(chance);
}

#include "history/trend.h"

#include <math.h>

#include "base/array.h"

/* Thousands of series are judged every night, and none may be flagged by chance. */
#define SIGMAS 5
#define MAD_TO_SIGMA 1.4826

static size_t known_points(const float *values, size_t count, float points[FS_MAX_TREND_POINTS])
{
    size_t known = 0;
    for (size_t i = 0; i < count && known < FS_MAX_TREND_POINTS; i++)
        if (!isnan(values[i]))
            points[known++] = values[i];
    return known;
}

/* Measured about the median difference, so that a steady slope is not taken for noise. */
float fs_trend_noise(float *differences, size_t count)
{
    if (count < 3)
        return 0;
    float slope = fs_quantile(differences, count, 0.5);
    for (size_t i = 0; i < count; i++)
        differences[i] = fabsf(differences[i] - slope);
    return (float)(fs_quantile(differences, count, 0.5) * MAD_TO_SIGMA / M_SQRT2);
}

float fs_trend_past(const float *values, size_t count)
{
    float points[FS_MAX_TREND_POINTS];
    return fs_quantile(points, known_points(values, count, points) / 2, 0.5);
}

bool fs_trend_worsens(const float *badness, size_t count, double least, double peer_noise)
{
    float points[FS_MAX_TREND_POINTS], differences[FS_MAX_TREND_POINTS];
    size_t known = known_points(badness, count, points);
    if (known < FS_MIN_TREND_POINTS || isnan(badness[count - 1]))
        return false;
    for (size_t i = 1; i < known; i++)
        differences[i - 1] = points[i] - points[i - 1];
    double noise = fmax(fs_trend_noise(differences, known - 1), peer_noise);
    double last = points[known - 1], before = points[known - 2];

    size_t older = known / 2;
    double past = fs_quantile(points, older, 0.5);
    double usual_worst = fs_quantile(points, older, 0.9);
    /* The error of a mean of two points against a median of the older ones. */
    double uncertainty = noise * sqrt(0.5 + fmin(1, M_PI_2 / (double)older));
    return last - past >= least && before - past >= least / 2 && fmin(last, before) > usual_worst &&
           (last + before) / 2 - past >= SIGMAS * uncertainty;
}

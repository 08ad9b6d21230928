/* Runs the write loop against a NIC that completes at once, for callgrind to count. */
#include <stdio.h>

#include "tests/standin/nic.h"

int main(void)
{
    static struct bench bench;
    bench_init(&bench);
    nic.moves_data = false;
    bench.options.verify = FS_VERIFY_OFF;
    if (!bench_connect(&bench)) {
        fprintf(stderr, "write_loop: %s\n", bench.error.text);
        return 1;
    }
    bench_load(&bench, 2000000);
    printf("%llu\n", (unsigned long long)nic.writes);
    bench_release(&bench);
    return 0;
}

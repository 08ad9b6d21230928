/* Prints the bus bandwidth of MPI_Allreduce in GB/s, as nccl-tests define it. Usage: allreduce
 * BYTES */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define REPEATS 2

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) / sizeof(float) : 0;
    float *values = calloc(count + 1, sizeof *values);
    if (!values)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    /* The first one makes the connections. */
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count / 8, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    double started = MPI_Wtime();
    for (int i = 0; i < REPEATS; i++)
        MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = (MPI_Wtime() - started) / REPEATS;
    if (rank == 0)
        printf("%g\n", (double)(count * sizeof *values) / seconds * 2 * (size - 1) / size / 1e9);
    free(values);
    return MPI_Finalize();
}

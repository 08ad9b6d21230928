/* What the stand-ins for a GPU's runtime and for the kernel's RDMA side share. */
#ifndef STANDIN_GPU_H
#define STANDIN_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A pointer into a stand-in GPU crashes the processor that touches it. A card writes to `arrived`,
 * and a copy to the host reads `visible`, which catches up only at a flush.
 */
struct gpu_block {
    int gpu;
    uint64_t address, pointer; /* its start, and what the runtime hands out */
    size_t size;
    int file; /* of `arrived`, which is what dma-buf exports */
    uint8_t *arrived, *visible;
    bool syncs, over_pcie;
};

/* Whether the GPU's line in $STANDIN_GPUS has this word, and what follows it or NULL. */
bool gpu_has(int gpu, const char *word);
const char *gpu_value(int gpu, const char *key);
int gpu_find(const char *pci); /* or -1 */

struct gpu_block *gpu_allocate(int gpu, size_t size);
void gpu_free(struct gpu_block *block);
struct gpu_block *gpu_block_at(uint64_t address, size_t size); /* or NULL */
void gpu_write(struct gpu_block *block, uint64_t address, const void *bytes, size_t size);
void gpu_read(const struct gpu_block *block, void *bytes, uint64_t address, size_t size);
void gpu_flush(int gpu);

/* What a GPU's path allows: 0 for any rate, -1 for none. A far sender knows it by the address. */
double gpu_mbit_at(uint64_t address);

#endif

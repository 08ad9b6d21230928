/*
 * Stand-in GPUs. They prove logic, never rates. $STANDIN_GPUS names a file with a line for each:
 *
 *   HOST|* PCI [WORD]...       the first line for a GPU counts
 *
 *   dmabuf, peermem    the ways in which a card may register its memory
 *   flush=driver       CUDA's own flush shows what has arrived; else only an RDMA READ does
 *   flush=never        nothing does, as if our flush were wrong
 *   mbit=N             the rate of its path          dead      every write to or from it fails
 *   busy, exclusive    a job runs on it, or holds it hidden    the runtime does not see it
 *   hangs              opening it never returns      direct=DEVICE@PCI   Data Direct
 */
#include "gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_GPUS 32
#define MOST_BLOCKS 256
#define FIRST_ADDRESS 0x200000000000ULL
#define BLOCK_SHIFT 26 /* an address is the rate, then the block, then the offset */
#define RATE_SHIFT 34
#define RATE_STEPS 1024
#define MBIT_PER_STEP 0.25
#define SMALLEST_ALIGNMENT 256 /* all that CUDA promises */

static struct {
    char pci[32], words[256];
} gpus[MOST_GPUS];
static int gpu_count;
static struct gpu_block blocks[MOST_BLOCKS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static int find_loaded(const char *pci)
{
    for (int gpu = 0; gpu < gpu_count; gpu++)
        if (strcmp(gpus[gpu].pci, pci) == 0)
            return gpu;
    return -1;
}

static void load(void)
{
    char line[250], host[64], own[64] = "", pci[32];
    gethostname(own, sizeof own - 1);
    const char *path = getenv("STANDIN_GPUS");
    FILE *file = path ? fopen(path, "re") : NULL;
    while (file && gpu_count < MOST_GPUS && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%63s %31s", host, pci) != 2 || find_loaded(pci) >= 0 ||
            (*host != '*' && strcmp(host, own) != 0))
            continue;
        snprintf(gpus[gpu_count].pci, sizeof gpus->pci, "%s", pci);
        snprintf(gpus[gpu_count++].words, sizeof gpus->words, "%s ", line);
    }
    if (file)
        fclose(file);
}

int gpu_find(const char *pci)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return find_loaded(pci);
}

const char *gpu_value(int gpu, const char *key)
{
    char wanted[96];
    snprintf(wanted, sizeof wanted, " %s", key);
    gpu_find("");
    const char *found = gpu < gpu_count ? strstr(gpus[gpu].words, wanted) : NULL;
    return found ? found + strlen(wanted) : NULL;
}

bool gpu_has(int gpu, const char *word)
{
    return gpu_value(gpu, word) != NULL;
}

static void *map(uint64_t address, size_t size, int protection, int flags, int file)
{
    void *at = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    void *mapped = mmap(at, size, protection, flags, file, 0);
    if (mapped != MAP_FAILED)
        return mapped;
    perror("the stand-in GPU");
    abort();
}

struct gpu_block *gpu_allocate(int gpu, size_t size)
{
    const char *mbit = gpu_value(gpu, "mbit=");
    uint64_t rate = gpu_has(gpu, "dead") ? RATE_STEPS - 1
                    : mbit               ? (uint64_t)(strtod(mbit, NULL) / MBIT_PER_STEP)
                                         : 0;
    pthread_mutex_lock(&mutex);
    uint64_t index = 0;
    while (index < MOST_BLOCKS - 1 && blocks[index].size)
        index++;
    struct gpu_block *block = &blocks[index];
    size += SMALLEST_ALIGNMENT;
    *block =
        (struct gpu_block){.gpu = gpu,
                           .address = FIRST_ADDRESS + (rate << RATE_SHIFT) + (index << BLOCK_SHIFT),
                           .size = size,
                           .file = memfd_create("gpu", MFD_CLOEXEC)};
    if (ftruncate(block->file, (off_t)size) != 0)
        abort();
    map(block->address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    block->arrived = map(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, block->file);
    block->visible = map(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    block->pointer = block->address + SMALLEST_ALIGNMENT;
    pthread_mutex_unlock(&mutex);
    return block;
}

void gpu_free(struct gpu_block *block)
{
    pthread_mutex_lock(&mutex);
    munmap((void *)(uintptr_t)block->address, block->size); /* NOLINT(performance-no-int-to-ptr) */
    munmap(block->arrived, block->size);
    munmap(block->visible, block->size);
    close(block->file);
    block->size = 0;
    pthread_mutex_unlock(&mutex);
}

static bool is_of_a_gpu(uint64_t address)
{
    return address >= FIRST_ADDRESS && (address - FIRST_ADDRESS) >> RATE_SHIFT < RATE_STEPS;
}

struct gpu_block *gpu_block_at(uint64_t address, size_t size)
{
    struct gpu_block *block = &blocks[(address >> BLOCK_SHIFT) % MOST_BLOCKS];
    return is_of_a_gpu(address) && address >= block->pointer &&
                   address + size <= block->address + block->size
               ? block
               : NULL;
}

void gpu_write(struct gpu_block *block, uint64_t address, const void *bytes, size_t size)
{
    memcpy(block->arrived + (address - block->address), bytes, size);
}

void gpu_read(const struct gpu_block *block, void *bytes, uint64_t address, size_t size)
{
    memcpy(bytes, block->visible + (address - block->address), size);
}

void gpu_flush(int gpu)
{
    pthread_mutex_lock(&mutex);
    for (struct gpu_block *block = blocks; block < blocks + MOST_BLOCKS; block++)
        if (block->size && block->gpu == gpu)
            memcpy(block->visible, block->arrived, block->size);
    pthread_mutex_unlock(&mutex);
}

double gpu_mbit_at(uint64_t address)
{
    uint64_t rate = is_of_a_gpu(address) ? (address - FIRST_ADDRESS) >> RATE_SHIFT : 0;
    return rate == RATE_STEPS - 1 ? -1 : (double)rate * MBIT_PER_STEP;
}

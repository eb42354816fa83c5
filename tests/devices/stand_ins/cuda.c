/* Stands in for the CUDA driver. Its "GPU memory" is ordinary memory. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static __thread void *current;
static int context;

static int is_nano(void) { return getenv("STAND_IN_NANO") != NULL; }

int cuInit(unsigned flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDevicePrimaryCtxRetain(void **out, int device) { *out = &context; return 0; }
int cuCtxSetCurrent(void *wanted) { current = wanted; return 0; }
int cuMemFree_v2(uint64_t address) { free((void *)address); return 0; }

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, is_nano() ? "Stand-in X1" : "Stand-in Orin");
    return 0;
}

int cuDeviceGetAttribute(int *value, int which, int device) {
    if (which != 75 && which != 76) return 1;
    *value = which == 75 ? (is_nano() ? 5 : 8) : (is_nano() ? 3 : 7);
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
    if (current != &context) return 201;
    *address = (uint64_t)malloc(size);
    return 0;
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
    if (current != &context) return 201;
    memcpy((void *)to, from, size);
    return 0;
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
    if (current != &context) return 201;
    memcpy(to, (void *)from, size);
    return 0;
}

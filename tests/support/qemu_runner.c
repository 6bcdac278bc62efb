/* Calls a kernel once on the words and the memory that come on standard input.
   Everything is in 64-bit words, in the order in which tests/support/qemu.py writes them. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int32_t tilewright_entry(int64_t *arguments, int64_t *results, int64_t *details);

static void *take(size_t bytes) {
    void *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
    if (fread(memory, 1, bytes, stdin) != bytes) exit(2);
    return memory;
}

static int64_t number(void) { return *(int64_t *)take(8); }

int main(void) {
    int64_t size = number();
    char *memory = take(size);
    int64_t *arguments = take(8 * number());
    for (int64_t arrays = number(); arrays; arrays--) arguments[number()] += (int64_t)memory;
    int64_t outcome[5] = {0}, *results = calloc(number() + 1, 8);
    outcome[0] = tilewright_entry(arguments, results, outcome + 1);
    fwrite(outcome, 8, 5, stdout);
    fwrite(memory, 1, size, stdout);
    for (int64_t count = outcome[0] ? 0 : number(); count; count--) {
        /* A scalar has elements of 0 bytes. */
        int64_t rank = number(), bytes = number();
        fwrite(results, 8, 1 + rank, stdout);
        for (int64_t n = 1; n <= rank; n++) bytes *= results[n];
        if (bytes) fwrite((void *)results[0], 1, bytes, stdout);
        results += 1 + rank;
    }
    return 0;
}

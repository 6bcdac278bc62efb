/* Runs an exported model on four rows: predict mlp.weights */
#include <stdio.h>

#include "mlp.h"

enum { ROWS = 4, WIDTH = 8 };

int main(int argc, char **argv) {
    float input[ROWS * WIDTH], output[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++) input[i] = i / 8.0f;

    int status = mlp_load(argc > 1 ? argv[1] : "mlp.weights");
    if (!status) status = mlp_into(input, output);
    if (status) {
        fprintf(stderr, "%s\n", mlp_error(status));
        return 1;
    }

    printf("%s\n", mlp_target());
    for (int i = 0; i < ROWS * WIDTH; i++) printf("%g%c", output[i], (i + 1) % WIDTH ? ' ' : '\n');
    return 0;
}

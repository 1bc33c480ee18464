/* The libFuzzer target of `make fuzz`. It runs in its corpus, which it seeds. */
#include "support/tape.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    ct_bytes tape = { 0 };
    tape_from_file(&tape, SOURCE_DIR "/tests/recording/version1.ctr");
    FILE *seed = fopen("seed", "we");
    if (!seed || fwrite(tape.at, tape.count, 1, seed) != 1 || fclose(seed) != 0)
        abort();
    ct_vec_free(&tape);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tape_play(data, size);
    return 0;
}

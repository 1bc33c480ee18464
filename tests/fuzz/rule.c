/* A libFuzzer target for the parser of rules, and for the judge of those that parse. */
#include "support/ruling.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const char *const seeds[] = {
        "p99.9(a.d) < 2ms && mean(rate(a.a{u})) >= 50% over 1s",
        "rises(a.b{*} > -1k) or a.c != \"X\" for 50 ms, holdoff=0, after=1s, then=stop, name=n",
        "a.e ~ 'x*' || min(total(`a.a`), open(a.d)) % 2 == changes(a.c{t})",
        "a.b for 1s",
    };
    (void)argc, (void)argv;
    for (size_t i = 0; i < CT_COUNT(seeds); i++) {
        FILE *seed = fopen((char[]){ (char)('a' + i), '\0' }, "we");
        if (!seed || fputs(seeds[i], seed) < 0 || fclose(seed) != 0)
            abort();
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = ct_strndup((const char *)data, size);
    ruling_try(text);
    free(text);
    return 0;
}

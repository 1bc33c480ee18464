/* The libFuzzer target for other tools' files. Their readers are chosen by how they begin. */
#include "import/import.h"
#include "base/file.h"
#include "report/report.h"
#include "sources/accelerator/fdinfo.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return system("find '" SOURCE_DIR "/tests/import/fixtures' -type f -exec cp {} . ';'; "
                  "printf 'drm-driver: a\\ndrm-client-id: 1\\ndrm-engine-b: 2 ns\\n' >fdinfo");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ct_error err;
    struct ct_fdinfo info;
    struct ct_model *model = ct_model_new();
    char *text = ct_strndup((const char *)data, size);
    int fd = memfd_create("input", 0);
    FILE *out = fopen("/dev/null", "we");
    ct_fdinfo_parse(&info, text);
    ct_write_all(fd, data, size);
    /* A run summary could list any file of this machine. */
    bool lists_paths = strstr(text, "\"files\"") && strchr(text, '/');
    if (!lists_paths &&
        ct_import_path(model, ct_show("/proc/self/fd/%d", fd).text, &(ct_strings){ 0 }, &err))
        ct_report_print(out, model, ct_model_range(model), CT_AS_TEXT);
    fclose(out);
    close(fd);
    free(text);
    ct_model_free(model);
    return 0;
}

#include "support/rig.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <dlfcn.h>

Test(example_plugin, builds_against_the_public_header_alone_and_measures)
{
    char *command = ct_format("cd %s && mkdir countertop && "
                              "cp '%s/include/countertop/source.h' countertop && "
                              "cc -std=c11 -Wall -Wextra -Wconversion -Werror -shared -fPIC -I. "
                              "-Wl,--no-undefined -o space.so '%s/doc/example-plugin.c'",
                              scratch(""), SOURCE_DIR, SOURCE_DIR);
    cr_assert_eq(system(command), 0);
    free(command);
    void *plugin = dlopen(scratch("space.so"), RTLD_NOW);
    cr_assert_not_null(plugin, "%s", dlerror());
    struct rig *rig = rig_new(dlsym(plugin, "countertop_source"));
    ct_push(&rig->options, ct_format("path=%s", scratch("")));
    cr_assert(rig_open(rig) && rig_poll(rig), "%s", rig->err.cause);
    cr_expect_gt(rig_last(rig, "space.free", scratch("")).value.u, 0);
    rig_free(rig);
    dlclose(plugin);
}

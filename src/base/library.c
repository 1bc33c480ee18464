#include "base/library.h"

#include "base/units.h"

#include <dlfcn.h>
#include <pthread.h>

static bool bind_all(struct ct_library *library)
{
    void *handle = dlopen(library->soname, RTLD_NOW | RTLD_LOCAL);
    void **slot = library->slots;
    for (const char *name = library->names; handle && *name; name += strlen(name) + 1)
        if (!(*slot++ = dlsym(handle, name)))
            return false;
    return handle != NULL;
}

bool ct_library_load(struct ct_library *library, struct ct_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool loaded = library->loaded = library->loaded || bind_all(library);
    pthread_mutex_unlock(&lock);
    return loaded || ct_fail(err, ct_show("install the package %s", library->package).text, "%s",
                             ct_or(dlerror(), library->soname));
}

/* What every kind of target does in the same way, and the simplest kind: a file. */
#include "target/kind.h"

#include "base/file.h"
#include "target/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
    MAX_PAST_IMAGES = 4096
};

void ct_target_init(struct ct_target *target, const struct ct_target_kind *kind)
{
    target->kind = kind;
    target->generation = 1;
    pthread_mutex_init(&target->lock, NULL);
    pthread_mutex_init(&target->names_lock, NULL);
}

static void free_file(struct ct_target *target)
{
    free(target);
}

struct ct_module *ct_target_load(struct ct_target *target, const char *path, struct ct_error *err)
{
    int fd = ct_open_in_root(AT_FDCWD, path);
    if (fd < 0) {
        ct_reject(err, "name a program or a library", "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *full_path = realpath(path, NULL);
    struct ct_module *module = ct_module_new(fd, ct_or(full_path, path), AT_FDCWD, err);
    free(full_path);
    if (!module)
        return NULL;
    ct_push(&target->modules, module);
    ct_program program = { 0 };
    ct_push(&program, (struct ct_image){ module, .is_loaded = true });
    ct_target_set_program(target, &program);
    return module;
}

struct ct_target *ct_target_new_file(const char *path, struct ct_error *err)
{
    static const struct ct_target_kind kind = { .free = free_file };
    struct ct_target *target = ct_new(struct ct_target);
    ct_target_init(target, &kind);
    if (ct_target_load(target, path, err))
        return target;
    ct_target_free(target);
    return NULL;
}

void ct_target_free(struct ct_target *target)
{
    if (!target)
        return;
    ct_each(module, &target->modules)
        ct_module_free(*module);
    ct_vec_free(&target->modules);
    ct_vec_free(&target->program);
    ct_vec_free(&target->past);
    free(target->unreadable);
    pthread_mutex_destroy(&target->lock);
    pthread_mutex_destroy(&target->names_lock);
    target->kind->free(target);
}

static bool holds_image(const ct_program *program, struct ct_image wanted)
{
    ct_each(image, program)
        if (image->module == wanted.module && image->bias == wanted.bias)
            return true;
    return false;
}

void ct_target_remember(struct ct_target *target, struct ct_image image)
{
    if (holds_image(&target->past, image))
        return;
    if (target->past.count == MAX_PAST_IMAGES)
        ct_erase(&target->past, 0, 1);
    ct_push(&target->past, image);
}

void ct_target_set_program(struct ct_target *target, ct_program *program)
{
    bool has_changed = program->count != target->program.count;
    ct_each(image, &target->program) {
        if (!holds_image(program, *image)) {
            ct_target_remember(target, *image);
            has_changed = true;
        }
    }
    ct_vec_free(&target->program);
    target->program = *program;
    if (program->count) {
        target->machine = program->at->module->machine;
        target->pointer_size = program->at->module->pointer_size;
        target->is_big_endian = program->at->module->is_big_endian;
    }
    target->generation += has_changed;
}

bool ct_target_refresh(struct ct_target *target, struct ct_error *err)
{
    return !target->kind->refresh || target->kind->refresh(target, err);
}

uint32_t ct_target_generation(struct ct_target *target)
{
    struct ct_error ignored;
    pthread_mutex_lock(&target->lock);
    ct_target_refresh(target, &ignored);
    pthread_mutex_unlock(&target->lock);
    return target->generation;
}

static const struct ct_image *latest_image_at(const ct_program *program, uint64_t address)
{
    for (size_t i = program->count; i-- > 0;)
        if (ct_module_segment(program->at[i].module, address - program->at[i].bias))
            return &program->at[i];
    return NULL;
}

/* Its module is NULL if there is none. */
static struct ct_image image_at(struct ct_target *target, uint64_t address)
{
    struct ct_error ignored;
    pthread_mutex_lock(&target->lock);
    if (!latest_image_at(&target->program, address))
        ct_target_refresh(target, &ignored);
    const struct ct_image *found = latest_image_at(&target->program, address);
    found = found ? found : latest_image_at(&target->past, address);
    struct ct_image image = found ? *found : (struct ct_image){ 0 };
    pthread_mutex_unlock(&target->lock);
    return image;
}

void ct_target_describe(struct ct_target *target, uint64_t address, struct ct_code_name *name)
{
    struct ct_image image = image_at(target, address);
    if (!image.module) {
        *name = (struct ct_code_name){ 0 };
        snprintf(name->function, sizeof name->function, "0x%" PRIx64, address);
        return;
    }
    pthread_mutex_lock(&target->names_lock);
    ct_module_describe(image.module, address - image.bias, name);
    pthread_mutex_unlock(&target->names_lock);
}

char *ct_target_variable_at(struct ct_target *target, uint64_t address)
{
    struct ct_image image = image_at(target, address);
    if (!image.module)
        return NULL;
    pthread_mutex_lock(&target->names_lock);
    const struct ct_symbol *symbol =
        ct_module_symbol_at(image.module, address - image.bias, STT_OBJECT);
    if (!symbol) {
        /* A pointer to Thumb code is odd. */
        address -= image.module->machine == EM_ARM && address & 1;
        symbol = ct_module_symbol_at(image.module, address - image.bias, STT_FUNC);
    }
    char *name = symbol ? ct_symbol_plain_name(symbol) : NULL;
    uint64_t offset = symbol ? address - image.bias - symbol->address : 0;
    pthread_mutex_unlock(&target->names_lock);
    if (!offset)
        return name;
    char *whole = ct_format("%s+%" PRIu64, name, offset);
    free(name);
    return whole;
}

bool ct_target_read_code(struct ct_target *target, uint64_t address, struct ct_code *code)
{
    *code = (struct ct_code){ .at = sizeof code->bytes - 16, .machine = target->machine };
    struct ct_image image = image_at(target, address);
    if (image.module) {
        uint64_t own = address - image.bias;
        code->at = CT_MIN(code->at, own - ct_module_segment(image.module, own)->p_vaddr);
        code->size = ct_module_read(image.module, own - code->at, code->bytes, sizeof code->bytes);
        code->machine = image.module->machine;
    } else {
        struct ct_read read = { address - code->at, code->bytes, sizeof code->bytes, false };
        ct_target_read(target, &read, 1);
        code->size = read.is_done ? read.size : 0;
    }
    return code->size > code->at;
}

void ct_target_read(struct ct_target *target, struct ct_read *reads, size_t count)
{
    if (target->kind->read)
        target->kind->read(target, reads, count);
    else
        for (size_t i = 0; i < count; i++)
            reads[i].is_done = false;
}

bool ct_target_thread_name(struct ct_target *target, uint32_t tid, char *name, size_t room)
{
    return target->kind->thread_name && target->kind->thread_name(target, tid, name, room);
}

struct ct_tracer *ct_tracer_new(struct ct_target *target, struct ct_error *err)
{
    if (target->kind->new_tracer)
        return target->kind->new_tracer(target, err);
    ct_fail(err, "use by=sample", "this target cannot be traced");
    return NULL;
}

bool ct_target_still_holds(struct ct_target *target, const struct ct_anchor *anchor)
{
    struct ct_anchor now = { anchor->address, .must_be_sure = anchor->must_be_sure };
    return !target->kind->anchor ||
           (target->kind->anchor(target, &now) && now.fingerprint == anchor->fingerprint &&
            now.exec_count == anchor->exec_count);
}

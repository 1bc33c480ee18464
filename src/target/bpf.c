#include "target/assembler.h"

#include "base/file.h"
#include "base/units.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

int ct_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

bool ct_bpf_array_init(struct ct_bpf_array *array, uint32_t element_size, uint32_t count)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.map_flags = BPF_F_MMAPABLE;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = element_size;
    attr.max_entries = count;
    *array =
        (struct ct_bpf_array){ ct_bpf(BPF_MAP_CREATE, &attr), NULL, (size_t)element_size * count };
    if (array->fd < 0)
        return false;
    void *memory = mmap(NULL, array->size, PROT_READ | PROT_WRITE, MAP_SHARED, array->fd, 0);
    if (memory == MAP_FAILED)
        ct_close(&array->fd);
    else
        array->memory = memory;
    return array->memory != NULL;
}

void ct_bpf_array_fini(struct ct_bpf_array *array)
{
    if (!array->memory)
        return;
    munmap(array->memory, array->size);
    ct_close(&array->fd);
    array->memory = NULL;
}

/* The kernel gives a program a thread's id in the first namespace, or in the thread's own. */
bool ct_bpf_can_name_threads(pid_t pid, struct stat *ours)
{
    struct stat theirs;
    return stat("/proc/self/ns/pid", ours) == 0 &&
           (ours->st_ino == FIRST_PID_NAMESPACE ||
            (stat(ct_show("/proc/%d/ns/pid", pid).text, &theirs) == 0 &&
             theirs.st_ino == ours->st_ino));
}

int ct_bpf_load(ct_bpf_code *code, enum bpf_prog_type type, uint32_t attach_type)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = type;
    attr.expected_attach_type = attach_type;
    attr.insns = (uintptr_t)code->at;
    attr.insn_cnt = (uint32_t)code->count;
    /* The kernel lends probe_read_user only to programs that the GPL could take in. */
    attr.license = (uintptr_t)"Dual MIT/GPL";
    strcpy(attr.prog_name, "countertop");
    int fd = ct_bpf(BPF_PROG_LOAD, &attr);
    ct_vec_free(code);
    return fd;
}

void ct_bpf_emit_thread(ct_bpf_code *code, const struct stat *namespace, int offset)
{
    /* The kernel's own encoding of a device number. */
    uint64_t device = (uint64_t)major(namespace->st_dev) << 20 | minor(namespace->st_dev);
    if (namespace->st_ino == FIRST_PID_NAMESPACE)
        EMIT(code, CALL(get_current_pid_tgid), STORE(BPF_DW, RECORD, offset, R0));
    else
        EMIT(code, SET_WIDE(R1, 0, device), SET_WIDE(R2, 0, namespace->st_ino),
             POINT(R3, RECORD, offset), SET(R4, sizeof(struct bpf_pidns_info)),
             CALL(get_ns_current_pid_tgid));
}

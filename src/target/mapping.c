#include "target/mapping.h"

#include <inttypes.h>

bool ct_mapping_parse(struct ct_mapping *mapping, const char *line)
{
    char access[5] = "";
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, access, &mapping->offset, &mapping->major,
               &mapping->minor, &mapping->inode, &path_at) < 7)
        return false;
    mapping->is_writable = access[1] == 'w';
    mapping->is_executable = access[2] == 'x';
    mapping->path = line + path_at;
    return true;
}

char *ct_mapping_plain_path(const char *path)
{
    return ct_strndup(path,
                      strlen(path) - (ct_ends_with(path, CT_DELETED) ? strlen(CT_DELETED) : 0));
}

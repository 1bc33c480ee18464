#include "base/extents.h"

/* The index of the first one that ends after the address. */
static size_t first_after(const ct_extents *extents, uint64_t address)
{
    size_t low = 0;
    for (size_t high = extents->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (extents->at[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ct_extents_put(ct_extents *extents, struct ct_extent extent)
{
    if (extent.end <= extent.start)
        return;
    size_t first = first_after(extents, extent.start), end = first, count = 0;
    while (end < extents->count && extents->at[end].start < extent.end)
        end++;
    struct ct_extent pieces[3];
    if (first < end && extents->at[first].start < extent.start) {
        pieces[count] = extents->at[first];
        pieces[count++].end = extent.start;
    }
    pieces[count++] = extent;
    if (first < end && extents->at[end - 1].end > extent.end) {
        pieces[count] = extents->at[end - 1];
        pieces[count++].start = extent.end;
    }
    ct_reserve(extents, count);
    memmove(extents->at + first + count, extents->at + end, (extents->count - end) * sizeof extent);
    memcpy(extents->at + first, pieces, count * sizeof extent);
    extents->count = extents->count - (end - first) + count;
}

struct ct_extent *ct_extents_find(const ct_extents *extents, uint64_t address)
{
    size_t at = first_after(extents, address);
    return at < extents->count && extents->at[at].start <= address ? &extents->at[at] : NULL;
}

/* A partition of the AI Engine array. Its driver gives states, and no counts of cycles. */
#include "sources/xrt/card.h"

#include "base/aie.h"
#include "base/file.h"
#include "base/units.h"

#include <syslog.h>

/* XRT opens the file as `errors`, and the driver names it `error`. */
static void take_errors(struct ct_host *host, struct ct_card *partition, unsigned column,
                        unsigned row)
{
    char *lines = ct_read_text("%s/%u_%u/error", partition->folder, column, row);
    lines = lines ? lines : ct_read_text("%s/%u_%u/errors", partition->folder, column, row);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        char *text = ct_format("tile %u,%u: %s", column, row, line);
        if (*line)
            ct_card_tell(host, partition, &ct_aie_error_signal, ct_hash(0, text), LOG_ERR, text);
        free(text);
    }
    free(lines);
}

void ct_partition_poll(struct ct_host *host, struct ct_card *partition)
{
    ct_card_expect(host, partition, &ct_aie_error_signal);
    /* The tiles are asked for their errors only when the partition's counts have changed. */
    char *counts = ct_read_text("%s/error_stat", partition->folder);
    uint64_t key = ct_hash(1, ct_or(counts, ""));
    bool has_errors =
        counts && strpbrk(counts, "123456789") && !ct_map_get(&partition->errors, key);
    ct_map_put(&partition->errors, key, 1);
    char *cores = ct_read_text("%s/core", partition->folder);
    for (char *rest = cores, *line; (line = strsep(&rest, "\n"));) {
        unsigned column, row;
        if (sscanf(line, "%u_%u:", &column, &row) != 2)
            continue;
        enum ct_aie_state state = ct_aie_state_of(line);
        ct_track_id track = host->track(host, &ct_aie_state_signal,
                                        ct_show("%u,%u", column, row).text, partition->name);
        for (int each = 0; line == cores && !partition->has_been_read && each < CT_AIE_STATES;
             each++)
            host->label(host, track, each, ct_aie_state_labels[each]);
        ct_emit_unsigned(host, track, state);
        if (has_errors)
            take_errors(host, partition, column, row);
        if (has_errors && row == 1)
            take_errors(host, partition, column, 0);
    }
    free(cores);
    free(counts);
}

/* Every sample of a range, across all tracks, in order of time. A counter, gauge or state also gets
 * a sample for each end of the range that needs one (model/boundary.h), and a gauge's peak comes as
 * a sample of no duration with the text "peak". */
#pragma once

#include "base/progress.h"
#include "model/query.h"

struct ct_sweep {
    struct ct_model *model;
    struct ct_range range;
    /* Each span comes once, at its beginning: as its CT_EDGE_END if it ends in the range, and as
     * its CT_EDGE_BEGIN if it is still open then. Either may have begun before the range. */
    bool whole_spans;
    bool hides_progress;
    /* Returns false to end the sweep. It must not query the model, nor keep the text. */
    bool (*row)(struct ct_sweep *sweep, const struct ct_track *track,
                const struct ct_sample *sample);
    /* Some detail was gone. There, each summary of a counter, gauge or state gave its last sample
     * as an estimate, and each of spans or events a gap that counts them as lost. */
    bool is_coarse;
};

void ct_sweep_run(struct ct_sweep *sweep);
/* With whole spans, a thread's lane of timed calls would only repeat the lane of all threads. */
bool ct_sweep_skips(const struct ct_sweep *sweep, const struct ct_track *track);

/* One line for each stack, outermost frame first, as flamegraph.pl and speedscope read them. */
#include "model/profile.h"
#include "report/export.h"

/* A semicolon would start another frame, and Rust has them in its names of arrays. */
static void put_name(struct ct_output *out, const struct ct_location *frame)
{
    char *name = ct_strdup(frame->function);
    for (char *c = name; (c = strchr(c, ';'));)
        *c = ':';
    ct_output_clean(out, name);
    free(name);
}

static void put_stack(struct ct_output *out, const ct_call_tree *tree,
                      const struct ct_call_node *node)
{
    if (node->parent) {
        put_stack(out, tree, &tree->at[node->parent]);
        ct_output_char(out, ';');
    }
    put_name(out, &node->frame->frame);
}

const struct ct_track *ct_folded_track(const struct ct_catalog *catalog)
{
    ct_tracks profiles = ct_profile_tracks(catalog);
    const struct ct_track *found = profiles.count ? profiles.at[0] : NULL;
    ct_vec_free(&profiles);
    return found;
}

void ct_export_folded(struct ct_export *export)
{
    const struct ct_track *track = ct_folded_track(&export->sweep.model->catalog);
    if (!track)
        return;
    struct ct_profile profile = ct_query_profile(export->sweep.model, track, export->sweep.range);
    ct_call_tree tree = ct_profile_tree(&profile);
    /* Samples of a clock all weigh the same. Those of other events need not. */
    bool is_clock = ct_streq(ct_or(track->signal->unit, ""), "ns");
    ct_each(node, &tree) {
        if (!node->self.weight)
            continue;
        put_stack(&export->out, &tree, node);
        ct_output_char(&export->out, ' ');
        ct_output_unsigned(&export->out, ct_track_is_waiting(track)
                                             ? (node->self.weight + 999) / 1000
                                         : is_clock ? node->self.samples
                                                    : node->self.weight);
        ct_output_char(&export->out, '\n');
    }
    export->sweep.is_coarse = profile.forgotten;
    ct_vec_free(&tree);
    ct_profile_fini(&profile);
}

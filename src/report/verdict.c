#include "report/verdict.h"

#include "report/document.h"

#include <math.h>

/* How many spans are read to find how they overlap. */
#define MOST_SPANS 10000
#define MOST_SPANS_IF_PATIENT 200000

/* In percent. */
struct split {
    ct_number working;  /* some unit was running */
    ct_number stalled;  /* the part of that in which it was stalled */
    ct_number transfer; /* data was moving, and no unit running */
    struct ct_window window;
    const char *worker, *mover; /* what the first and the third are of */
    enum ct_quality quality;
};

const char *ct_bound_name(enum ct_bound bound)
{
    static const char *const names[] = { "unknown", "idle", "compute-bound", "transfer-bound",
                                         "starved by the host" };
    return names[bound];
}

static bool computes(const struct ct_part *part)
{
    return part->role == CT_PART_UNIT || part->role == CT_PART_ENQUEUE;
}

/* ---- From spans ---- */

struct edge {
    int64_t time_ns;
    int8_t computing, moving; /* how each count changes */
};

struct edges {
    struct ct_walk walk;
    CT_VEC(struct edge) list;
    bool is_open, computes;
};

static void add_edge(struct edges *edges, int64_t time_ns, bool opens)
{
    int8_t step = opens ? 1 : -1;
    if (opens != edges->is_open)
        ct_push(&edges->list, edges->computes ? (struct edge){ time_ns, .computing = step }
                                              : (struct edge){ time_ns, .moving = step });
    edges->is_open = opens;
}

static bool take_edges(struct ct_walk *walk, const struct ct_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_edge(ct_container_of(walk, struct edges, walk), samples[i].time_ns, samples[i].depth);
    return true;
}

static int earliest_first(const void *a, const void *b)
{
    return ct_order(((const struct edge *)a)->time_ns, ((const struct edge *)b)->time_ns);
}

static bool has_lane(const struct ct_part *part)
{
    return part->is_traced && (computes(part) || part->role == CT_PART_TRANSFER);
}

/* Units and transfers run side by side, so their times cannot just be added. False if the samples
 * are no longer all there. */
static bool measure_overlap(struct ct_model *model, const struct ct_device *device,
                            struct split *split)
{
    struct ct_range range = { device->active.from_ns - 1, device->active.to_ns };
    struct edges edges = { .walk = { range, CT_RAW, .samples = take_edges } };
    ct_each(part, &device->parts) {
        struct ct_point before;
        if (!has_lane(part))
            continue;
        edges.computes = computes(part);
        if (ct_query_point(model, part->track, range.from_ns, &before))
            add_edge(&edges, device->active.from_ns, before.depth);
        ct_query_walk(model, part->track, &edges.walk);
        add_edge(&edges, range.to_ns, false);
    }
    ct_sort(&edges.list, earliest_first);
    int64_t computing = 0, moving = 0, working_ns = 0, transfer_ns = 0, since_ns = 0;
    ct_each(edge, &edges.list) {
        working_ns += computing > 0 ? edge->time_ns - since_ns : 0;
        transfer_ns += computing <= 0 && moving > 0 ? edge->time_ns - since_ns : 0;
        computing += edge->computing;
        moving += edge->moving;
        since_ns = edge->time_ns;
    }
    ct_vec_free(&edges.list);
    if (edges.walk.is_coarse)
        return false;
    split->working = 100 * working_ns / split->window.ns;
    split->transfer = 100 * transfer_ns / split->window.ns;
    return true;
}

/* False if nothing that computes has spans. */
static bool split_spans(struct ct_model *model, const struct ct_device *device, bool is_patient,
                        struct split *split)
{
    ct_number calls = 0, unit_ns = 0, enqueue_ns = 0, transfer_ns = 0, kernels = 0;
    size_t lanes = 0;
    ct_each(part, &device->parts) {
        if (!has_lane(part) || isnan(part->busy_ns))
            continue;
        lanes++;
        calls += part->figures[CT_M_CALLS];
        kernels += computes(part);
        *(part->role == CT_PART_UNIT ? &unit_ns
          : computes(part)           ? &enqueue_ns
                                     : &transfer_ns) += part->busy_ns;
        split->quality = CT_MAX(split->quality, part->quality);
    }
    split->window = (struct ct_window){ (ct_number)device->active.to_ns - device->active.from_ns,
                                        device->active_name };
    if (kernels == 0 || split->window.ns <= 0)
        return false;
    split->worker = "kernels run for";
    split->mover = "transfers alone for";
    split->working = fminl(100 * fmaxl(unit_ns, enqueue_ns) / split->window.ns, 100);
    split->transfer = fminl(100 * transfer_ns / split->window.ns, 100 - split->working);
    if (lanes > 1 && !(calls <= (is_patient ? MOST_SPANS_IF_PATIENT : MOST_SPANS) &&
                       measure_overlap(model, device, split)))
        split->quality = CT_ESTIMATED;
    return true;
}

/* ---- From shares and totals ---- */

static const struct ct_part *busiest(const struct ct_device *device, enum ct_part_role role)
{
    const struct ct_part *best = NULL;
    ct_each(part, &device->parts)
        if (part->role == role && part->figures[CT_M_BUSY] > (best ? best->figures[CT_M_BUSY] : -1))
            best = part;
    return best;
}

static const struct ct_part *busiest_worker(const struct ct_device *device)
{
    const struct ct_part *unit = busiest(device, CT_PART_UNIT);
    return unit ? unit : busiest(device, CT_PART_ENQUEUE);
}

static bool split_shares(const struct ct_device *device, struct split *split)
{
    const struct ct_part *unit = busiest_worker(device);
    if (!unit)
        return false;
    ct_number transfer_ns = 0, link = NAN;
    ct_each(part, &device->parts) {
        if (part->role == CT_PART_TRANSFER && part->has_totals)
            transfer_ns += fmaxl(part->busy_ns, 0);
        else if (part->role == CT_PART_TRANSFER)
            link = fmaxl(link, part->figures[CT_M_SHARE]);
    }
    *split = (struct split){ fminl(unit->figures[CT_M_BUSY], 100),
                             .transfer = link,
                             .window = unit->window,
                             .worker = "the busiest unit runs for",
                             .mover = "the link is used to",
                             .quality = unit->quality };
    if (transfer_ns <= 0 || !unit->has_totals)
        return true;
    /* Totals do not say what overlapped, so the transfers are taken to come before and after. */
    if (unit->busy_ns + transfer_ns > split->window.ns)
        split->window = (struct ct_window){ fmaxl(split->window.ns, unit->busy_ns) + transfer_ns,
                                            "spent from kernel to kernel and in transfers" };
    split->mover = "transfers for";
    split->working = 100 * unit->busy_ns / split->window.ns;
    split->transfer = 100 * transfer_ns / split->window.ns;
    return true;
}

static bool split_tiles(const struct ct_device *device, struct split *split)
{
    ct_number tiles = 0, busy = 0, stalled = 0;
    ct_each(part, &device->parts) {
        if (part->role != CT_PART_TILE || isnan(part->figures[CT_M_BUSY]))
            continue;
        tiles++;
        busy += part->figures[CT_M_BUSY];
        stalled += fmaxl(part->figures[CT_M_STALL], 0);
        split->window = part->window;
        split->quality = CT_MAX(split->quality, part->quality);
    }
    if (tiles == 0)
        return false;
    split->worker = "the mean core is active for";
    split->working = (busy + stalled) / tiles;
    split->stalled = stalled / tiles;
    split->transfer = NAN;
    return true;
}

/* ---- The verdict ---- */

static struct ct_shown percent(const struct split *split, ct_number share)
{
    return ct_show_marked(ct_show_share(share, 100), split->quality);
}

static void conclude(struct ct_device *device, const struct split *split)
{
    ct_number computing = split->working - split->stalled;
    ct_number moving = split->stalled + fmaxl(split->transfer, 0);
    ct_number waiting = fmaxl(100 - computing - moving, 0);
    device->bound = computing + moving <= 0                       ? CT_BOUND_IDLE
                    : computing >= moving && computing >= waiting ? CT_BOUND_COMPUTE
                    : moving >= waiting                           ? CT_BOUND_TRANSFER
                                                                  : CT_BOUND_HOST;
    struct ct_shown stalls = ct_show(" (stalled for %s)", percent(split, split->stalled).text);
    struct ct_shown transfers =
        ct_show(", %s %s", ct_or(split->mover, ""), percent(split, split->transfer).text);
    device->evidence =
        ct_format("%s %s%s%s, nothing for %s of the %s %s", split->worker,
                  percent(split, split->working).text, split->stalled > 0 ? stalls.text : "",
                  isnan(split->transfer) ? "" : transfers.text, percent(split, waiting).text,
                  ct_show_total(split->window.ns, "ns").text, split->window.name);
}

void ct_verdict_reach(struct ct_model *model, struct ct_device *device, bool is_patient)
{
    struct split split = { 0 };
    const struct ct_part *unit = busiest_worker(device);
    /* A trace that lacks the busiest unit knows less than the totals do. */
    if ((unit && unit->is_traced && split_spans(model, device, is_patient, &split)) ||
        split_shares(device, &split)) {
        ct_number stall = unit ? fmaxl(unit->figures[CT_M_STALL], 0) : 0;
        split.stalled = split.working * stall / 100;
        conclude(device, &split);
    } else if (split_tiles(device, &split)) {
        conclude(device, &split);
    } else {
        ct_each(part, &device->parts)
            if (!device->evidence && part->role == CT_PART_TRANSFER)
                device->evidence = ct_strdup("no kernel or compute unit was timed");
    }
}

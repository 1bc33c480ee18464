/* A rule as the user writes it: CONDITION [for TIME] [over TIME][,KEY=VALUE...]. */
#pragma once

#include "model/formula.h"

enum ct_rule_kind {
    CT_GOAL,      /* a condition that must hold */
    CT_TRIGGER,   /* a condition that takes a snapshot */
    CT_HEARTBEAT, /* a signal that must keep moving */
    CT_RULE_KINDS
};

/* What a trigger does besides. */
enum ct_sequel {
    CT_THEN_GO_ON,
    CT_THEN_HOLD,
    CT_THEN_STOP,
};

struct ct_rule {
    enum ct_rule_kind kind;
    char *text;
    char *title; /* the text less its options */
    char *name;  /* of its snapshots, or NULL */
    struct ct_formula formula;
    struct ct_formula_shape shape;
    int64_t for_ns;  /* how long it must be in alarm before that counts */
    int64_t over_ns; /* the window of its statistics; 0 if none was given */
    int64_t holdoff_ns, after_ns;
    enum ct_sequel sequel;
};

/* "goal", "trigger" or "heartbeat". */
const char *ct_rule_kind_name(enum ct_rule_kind kind);

/* On failure it holds nothing, and *error_at is the offset in the text of what is wrong. */
bool ct_rule_parse(struct ct_rule *rule, enum ct_rule_kind kind, const char *text, size_t *error_at,
                   struct ct_error *err);
void ct_rule_fini(struct ct_rule *rule);

/* Fails, with the nearest name, if it names a signal or an instance that there is not. */
bool ct_rule_check(const struct ct_rule *rule, const struct ct_catalog *catalog, size_t *error_at,
                   struct ct_error *err);

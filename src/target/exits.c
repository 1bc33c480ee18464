#include "target/exits.h"

#include "base/map.h"
#include "symbols/cfi.h"
#include "target/instruction.h"

#include <inttypes.h>

#define REMEDY "build it with -finstrument-functions and libcountertop"

enum {
    LARGEST_FUNCTION = 4 << 20
};

struct reading {
    struct ct_body *body;
    struct ct_module *module;
    struct ct_map starts; /* of instructions */
    CT_VEC(uint64_t) destinations;
};

/* A tail call is made only once the function's own frame is gone. */
static bool may_be_tail_call(struct ct_module *module, uint64_t address)
{
    struct ct_cfi_rule rule;
    return !ct_module_cfi_rule(module, address, &rule) ||
           (rule.cfa.base == CT_CFI_SP &&
            rule.cfa.offset == (module->machine == EM_X86_64 ? 8 : 0));
}

static bool is_own_table(const struct reading *reading, uint64_t table)
{
    uint64_t first = 0;
    return table && ct_module_read(reading->module, table, (uint8_t *)&first, sizeof first) &&
           first != reading->body->parts[0].start && ct_body_holds(reading->body, first);
}

static unsigned role_of(struct reading *reading, const struct ct_code_step *step, uint64_t address)
{
    const struct ct_body *body = reading->body;
    if (step->flow == CT_FLOW_ON || step->flow == CT_FLOW_RETURN)
        return step->flow == CT_FLOW_RETURN ? CT_GATEWAY_LEAVES : 0;
    if (step->flow == CT_FLOW_JUMP && ct_body_holds(body, step->destination)) {
        ct_push(&reading->destinations, step->destination);
        bool loops = step->destination >= body->parts[0].start &&
                     step->destination <= body->gateways.at[0].address;
        return loops ? CT_GATEWAY_LOOPS : 0;
    }
    if (step->flow == CT_FLOW_JUMP_MEMORY && is_own_table(reading, step->destination))
        return 0;
    return may_be_tail_call(reading->module, address) ? CT_GATEWAY_LEAVES : 0;
}

static bool take_step(struct reading *reading, const struct ct_code_step *step, uint64_t address,
                      struct ct_error *err)
{
    struct ct_body *body = reading->body;
    struct ct_gateway gateway = { address, CT_GATEWAY_ENTERS, step->condition, step->target,
                                  step->is_simulated };
    ct_map_put(&reading->starts, address, 1);
    /* Those that take no probe, such as vector instructions, leave the stack as it was. */
    if (!body->gateways.count && step->refuses_probe && step->flow == CT_FLOW_ON)
        return true;
    bool is_entry = !body->gateways.count;
    if (is_entry)
        ct_push(&body->gateways, gateway);
    gateway.roles = (uint8_t)role_of(reading, step, address);
    if (is_entry)
        body->gateways.at[0].roles |= gateway.roles;
    else if (gateway.roles)
        ct_push(&body->gateways, gateway);
    return !step->refuses_probe || !(is_entry || gateway.roles) ||
           ct_fail(err, REMEDY, "its instruction at 0x%" PRIx64 " cannot be probed", address);
}

static bool read_part(struct reading *reading, uint64_t start, size_t size, struct ct_error *err)
{
    uint8_t *bytes = ct_calloc(size + sizeof(uint32_t), 1);
    bool ok = ct_module_read(reading->module, start, bytes, size) == size ||
              ct_fail(err, "", "its code is not in the file");
    for (size_t at = 0; ok && at < size;) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        struct ct_code_step step = reading->module->machine == EM_X86_64
                                       ? ct_x86_step(bytes + at, size - at, start + at)
                                       : ct_arm64_step(word, start + at);
        ok = step.length
                 ? take_step(reading, &step, start + at, err)
                 : ct_fail(err, REMEDY, "it does not decode cleanly at 0x%" PRIx64, start + at);
        at += step.length;
    }
    free(bytes);
    return ok;
}

bool ct_body_decode(struct ct_body *body, struct ct_module *module, struct ct_error *err)
{
    struct reading reading = { .body = body, .module = module };
    bool ok = module->machine == EM_X86_64
                  ? ct_x86_load(err)
                  : module->machine == EM_AARCH64 ||
                        ct_fail(err, REMEDY, "it is neither x86-64 nor arm64 code");
    for (size_t i = 0; ok && i < CT_COUNT(body->parts); i++) {
        uint64_t size = body->parts[i].end - body->parts[i].start;
        ok = size <= LARGEST_FUNCTION ? read_part(&reading, body->parts[i].start, (size_t)size, err)
                                      : ct_fail(err, REMEDY, "it is over 4 MiB long");
    }
    /* Data among the instructions may decode too, but then jumps land between them. A probe in the
     * middle of an instruction would change what the program does. */
    ct_each(destination, &reading.destinations)
        ok = ok && (ct_map_get(&reading.starts, *destination) ||
                    ct_fail(err, REMEDY, "it does not decode cleanly at 0x%" PRIx64, *destination));
    ct_map_fini(&reading.starts);
    ct_vec_free(&reading.destinations);
    return ok && (body->gateways.count || ct_fail(err, REMEDY, "it has no instruction to probe"));
}

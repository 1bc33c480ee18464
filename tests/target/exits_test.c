#include "target/exits.h"

#include <criterion/criterion.h>

/* The words are the GNU assembler's. */
Test(exits, arm64_branches_and_returns)
{
    static const struct {
        uint32_t word;
        enum ct_flow flow;
        int distance, target;
        bool refuses_probe;
    } cases[] = {
        { 0xd65f03c0, CT_FLOW_RETURN, 0, -1, false },        /* ret */
        { 0xd65f0bff, CT_FLOW_RETURN, 0, -1, true },         /* retaa */
        { 0xd61f0200, CT_FLOW_JUMP_REGISTER, 0, 16, false }, /* br x16 */
        { 0xd63f0020, CT_FLOW_ON, 0, -1, false },            /* blr x1 */
        { 0x17fffffe, CT_FLOW_JUMP, -8, -1, false },         /* b .-8 */
        { 0x94000004, CT_FLOW_ON, 0, -1, false },            /* bl .+16 */
        { 0x54000081, CT_FLOW_JUMP, 16, -1, true },          /* b.ne .+16 */
        { 0xb5ffffe0, CT_FLOW_JUMP, -4, -1, true },          /* cbnz x0, .-4 */
        { 0x36180060, CT_FLOW_JUMP, 12, -1, true },          /* tbz w0, #3, .+12 */
        { 0xc85f7c01, CT_FLOW_ON, 0, -1, true },             /* ldxr x1, [x0] */
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        struct ct_code_step step = ct_arm64_step(cases[i].word, 0x1000);
        cr_expect(step.flow == cases[i].flow && step.target == cases[i].target &&
                      step.refuses_probe == cases[i].refuses_probe,
                  "%x", cases[i].word);
        if (step.flow == CT_FLOW_JUMP)
            cr_expect_eq(step.destination, (uint64_t)(0x1000 + cases[i].distance), "%x",
                         cases[i].word);
    }
}

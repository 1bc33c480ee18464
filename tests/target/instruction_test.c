#include "base/units.h"
#include "support/run.h"
#include "support/scratch.h"
#include "target/instruction.h"
#include "target/trace.h"

#include <criterion/criterion.h>
#include <inttypes.h>

struct example {
    const char *source;
    const char *effect; /* as show() puts it */
};

static struct ct_shown show(struct ct_effect effect)
{
    static const char *const operations[] = { "?", "keep", "set", "add", "and", "or", "xor" };
    static const char *const kinds[] = { "unknown", "write", "read", "update" };
    struct ct_shown shown =
        ct_show("%s%s", kinds[effect.kinds], effect.is_exclusive ? " exclusive" : "");
    if (!effect.size)
        return shown;
    shown = ct_show("%s %d@%" PRIx64 " %s%s", shown.text, effect.size, effect.address,
                    operations[effect.operation], effect.is_guess ? "~" : "");
    for (int i = effect.size; effect.operation > CT_OP_KEEP && i-- > 0;)
        shown = ct_show("%s%s%02x", shown.text, i == effect.size - 1 ? " " : "", effect.operand[i]);
    return shown;
}

/* Assembles each example to end at the end of its own 256 bytes, after some filler. */
static uint8_t *assemble(const char *triple, const char *preamble, const char *filler,
                         const struct example *examples, size_t count)
{
    FILE *file = fopen(scratch("a.s"), "we");
    cr_assert_not_null(file);
    fprintf(file, "%s\n", preamble);
    for (size_t i = 0; i < count; i++)
        fprintf(file, ".fill 256 - (2f - 1f), 1, %s\n1: %s\n2:\n", filler, examples[i].source);
    fclose(file);
    run_ok("clang-22 --target=%s -c a.s 2>&1 && ld.lld-22 --oformat binary -e 0 --image-base=0 "
           "-Ttext=0 a.o -o a.bin 2>&1",
           triple);
    uint8_t *bytes = ct_calloc(count, 256);
    file = fopen(scratch("a.bin"), "re");
    cr_assert_eq(fread(bytes, 256, count, file), count);
    fclose(file);
    return bytes;
}

Test(instruction, x86_stores_are_told_from_the_registers_afterwards)
{
    static const struct example examples[] = {
        { "mov [rbx], eax", "write 4@300 set 55667788" },
        { "mov [rbx + 4*rsi - 8], rax", "write 8@1af8 set 1122334455667788" },
        { "mov [rip + 16], r9w", "write 2@5010 set 0900" },
        { "mov [rbx], ah", "write 1@300 set 77" },
        { "mov qword ptr [rbx], -2", "write 8@300 set fffffffffffffffe" },
        /* The byte before the store looks like a prefix that would widen it. */
        { "add edx, 0x48; mov [rbx], eax", "write 4@300 set 55667788" },
        { "mov dl, 0x66; mov [rbx], eax", "write 4@300 set 55667788" },
        { "movbe [rbx], eax", "write 4@300 set 88776655" },
        { "sete [rbx]", "write 1@300 set 01" },
        { "setg [rbx]", "write 1@300 set 00" },
        { "lock sub dword ptr [rbx], 3", "update 4@300 add fffffffd" },
        { "dec word ptr [rbx]", "update 2@300 add ffff" },
        { "not byte ptr [rbx]", "update 1@300 xor ff" },
        { "or [rbx], ecx", "update 4@300 or 00000100" },
        { "lock cmpxchg [rbx], ecx", "update 4@300 set 00000100" },
        { "mov eax, 5; lea rdx, [rbx]; xchg [rdx], eax", "update 4@200 set~ 00000005" },
        { "mov rax, rcx; lock xadd [rbx], rax", "update 8@300 add~ 0000000000000100" },
        { "mov eax, ecx; inc ecx; xchg [rbx], eax", "update 4@300 ?~" },
        { "mov eax, 5; call rdx; xchg [rbx], eax", "update 4@300 ?~" },
        { "shl dword ptr [rbx], 1", "update 4@300 ?" },
        { "movsd [rbx], xmm0", "write 8@300 ?" },
        { "movups [rbx], xmm0", "write" },
        { "mov fs:[rbx], eax", "write" },
        { "movzx eax, word ptr [rbx]", "read 2@300 set 7788" },
        { "mov rax, [rax]", "read" },
        { "cmp dword ptr [rbx], 1", "read 4@300 keep" },
        { "call [rbx]", "unknown" },
        { "rep movsb", "unknown" },
    };
#ifndef __x86_64__
    cr_skip_test("the x86 decoder is used only on x86");
#endif
    struct ct_error err;
    cr_assert(ct_x86_load(&err), "%s", err.cause);
    uint8_t *bytes =
        assemble("x86_64-linux", ".intel_syntax noprefix", "0x90", examples, CT_COUNT(examples));
    struct ct_x86_registers registers = { { 0x1122334455667788 }, .flags = 1 << 6 };
    for (uint64_t i = 1; i < 16; i++)
        registers.general[i] = 0x100 * i;

    for (size_t i = 0; i < CT_COUNT(examples); i++) {
        struct ct_code code = { .size = 161, .at = 160, .machine = EM_X86_64 };
        memcpy(code.bytes, bytes + 256 * (i + 1) - code.at, code.at);
        struct ct_x86_instruction instruction = ct_x86_decode(&code, 0x5000);
        struct ct_shown shown = show(ct_x86_effect(&instruction, &registers));
        cr_expect_str_eq(shown.text, examples[i].effect, "%s: %s", examples[i].source, shown.text);
    }
    free(bytes);
}

Test(instruction, arm_stores_are_told_from_the_registers_beforehand)
{
    static const struct example examples[] = {
        { "str w0, [x3]", "write 4@300 set 55667788" },
        { "str x0, [x3, #24]", "write 8@318 set 1122334455667788" },
        { "strb wzr, [sp, #5]", "write 1@1f05 set 00" },
        { "sturh w0, [x3, #-2]", "write 2@2fe set 7788" },
        { "str w1, [x3, #-16]!", "write 4@2f0 set 00000100" },
        { "str w1, [x3], #16", "write 4@300 set 00000100" },
        { "str w1, [x3, x2, lsl #2]", "write 4@b00 set 00000100" },
        { "strb w0, [x3, w0, uxtw]", "write 1@55667a88 set 88" },
        { "stp w1, w2, [x3, #-8]", "write 8@2f8 set 0000020000000100" },
        { "stp x1, x2, [x3], #16", "write 16@300 set 00000000000002000000000000000100" },
        { "stlr w1, [x3]", "write 4@300 set 00000100" },
        { "ldaddal w1, w5, [x3]", "update 4@300 add 00000100" },
        { "ldclr w1, w5, [x3]", "update 4@300 and fffffeff" },
        { "swpb w0, w5, [x3]", "update 1@300 set 88" },
        { "ldsmax w1, w5, [x3]", "update 4@300 ?" },
        { "casal w1, w2, [x3]", "update" },
        { "stlxr w5, w1, [x3]", "write exclusive 4@300 set 00000100" },
        { "ldaxr w1, [x3]", "read exclusive 4@300 keep" },
        { "str d0, [x3, #8]", "write 8@308 ?" },
        { "str q0, [x3, #16]", "write 16@310 ?" },
        { "stp q0, q1, [x3, #32]", "write 32@320 ?" },
        { "ldrsw x1, [x3, #4]", "read 4@304 keep" },
        { "ldar x1, [x3]", "read 8@300 keep" },
        { "st1 { v0.4s }, [x3]", "unknown" },
    };
    uint8_t *bytes =
        assemble("aarch64-linux", ".arch armv8.1-a+lse", "0", examples, CT_COUNT(examples));
    uint64_t registers[32] = { 0x1122334455667788 };
    for (uint64_t i = 1; i < 32; i++)
        registers[i] = 0x100 * i;

    for (size_t i = 0; i < CT_COUNT(examples); i++) {
        uint32_t word;
        memcpy(&word, bytes + 256 * (i + 1) - sizeof word, sizeof word);
        struct ct_shown shown = show(ct_arm64_effect(word, registers));
        cr_expect_str_eq(shown.text, examples[i].effect, "%s: %s", examples[i].source, shown.text);
    }
    free(bytes);
}

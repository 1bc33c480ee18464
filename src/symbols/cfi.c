#include "symbols/cfi.h"

/* DWARF's numbers for the registers. */
struct registers {
    unsigned sp, fp;
};

static struct ct_cfi_place register_place(struct registers numbers, const Dwarf_Op *op)
{
    bool is_short = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31;
    if (!is_short && op->atom != DW_OP_bregx)
        return (struct ct_cfi_place){ 0 };
    Dwarf_Word number = is_short ? (Dwarf_Word)(op->atom - DW_OP_breg0) : op->number;
    return (struct ct_cfi_place){ (int32_t)(is_short ? op->number : op->number2),
                                  number == numbers.sp   ? CT_CFI_SP
                                  : number == numbers.fp ? CT_CFI_FP
                                                         : CT_CFI_UNKNOWN };
}

static void read_cfa(Dwarf_Frame *frame, struct registers numbers, uint64_t address,
                     struct ct_cfi_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (ct_dw.dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return;
    rule->loads_cfa = count == 2 && ops[1].atom == DW_OP_deref;
    /* The linker's formula for x86 PLT stubs, which push a word part of the way through. */
    bool is_stub = count == 9 && ops[5].atom == DW_OP_ge;
    if (count == 1 || rule->loads_cfa || is_stub)
        rule->cfa = register_place(numbers, ops);
    if (is_stub && (int)(address % 16) >= ops[4].atom - DW_OP_lit0)
        rule->cfa.offset += 8;
}

static struct ct_cfi_place saved_place(Dwarf_Frame *frame, struct registers numbers, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (ct_dw.dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return (struct ct_cfi_place){ 0 };
    if (!count)
        return (struct ct_cfi_place){ .base = ops ? CT_CFI_NOTHING : CT_CFI_UNCHANGED };
    /* libdw puts the CFA first, even before an expression that has no use for it. */
    if (ops->atom != DW_OP_call_frame_cfa || count > 2)
        return (struct ct_cfi_place){ 0 };
    if (count == 1 || ops[1].atom == DW_OP_plus_uconst)
        return (struct ct_cfi_place){ count == 1 ? 0 : (int32_t)ops[1].number, CT_CFI_CFA };
    return register_place(numbers, &ops[1]);
}

bool ct_module_cfi_rule(struct ct_module *module, uint64_t address, struct ct_cfi_rule *rule)
{
    bool is_x86 = module->machine == EM_X86_64;
    struct registers numbers = is_x86 ? (struct registers){ 7, 6 } : (struct registers){ 31, 29 };
    if (!module->has_sought_cfi && (is_x86 || module->machine == EM_AARCH64))
        module->cfi = ct_dw.dwarf_getcfi_elf(module->file.elf);
    module->has_sought_cfi = true;
    Dwarf_Frame *frame;
    if (!module->cfi || ct_dw.dwarf_cfi_addrframe(module->cfi, address, &frame) != 0)
        return false;

    *rule = (struct ct_cfi_rule){ 0 };
    int return_register = ct_dw.dwarf_frame_info(frame, NULL, NULL, &rule->is_signal);
    read_cfa(frame, numbers, address, rule);
    rule->return_address = saved_place(frame, numbers, return_register);
    rule->frame_pointer = saved_place(frame, numbers, (int)numbers.fp);
    /* On Arm the CFA is told from the stack pointer even where there is a frame pointer. */
    rule->has_record = is_x86 ? rule->cfa.base == CT_CFI_FP
                              : rule->frame_pointer.base == CT_CFI_CFA &&
                                    rule->return_address.offset - 8 == rule->frame_pointer.offset;
    free(frame);
    return true;
}

/*
 * Changes to a core's registers, each of which is undone. The firmware and a debugger use the same
 * registers, so only the bits that are needed change, and nothing is written if they are right.
 */
#include "target/mcu_private.h"

bool ct_mcu_ask(struct ct_mcu *mcu, enum ct_transfer_kind what, uint32_t *value)
{
    return ct_link_transact(mcu->link, &(struct ct_transfer){ what, 0, value, 1, 4, false }, 1);
}

bool ct_mcu_peek(struct ct_mcu *mcu, uint32_t address, uint32_t *value)
{
    struct ct_transfer read = { CT_TRANSFER_READ, address, value, 1, 4, false };
    return ct_link_transact(mcu->link, &read, 1);
}

bool ct_mcu_poke(struct ct_mcu *mcu, uint32_t address, uint32_t value)
{
    struct ct_transfer write = { CT_TRANSFER_WRITE, address, &value, 1, 4, false };
    return ct_link_transact(mcu->link, &write, 1);
}

/* word is what the register holds at present. */
static bool set_bits(struct ct_mcu *mcu, struct ct_bits bits, uint32_t word)
{
    uint32_t changes = (word ^ bits.value) & bits.mask;
    if (!bits.clear_address)
        return !changes || ct_mcu_poke(mcu, bits.address, word ^ changes);
    return (!(changes & ~word) || ct_mcu_poke(mcu, bits.address, changes & ~word)) &&
           (!(changes & word) || ct_mcu_poke(mcu, bits.clear_address, changes & word));
}

static enum ct_claim_result claim(struct ct_mcu *mcu, const void *owner, struct ct_bits bits)
{
    uint32_t word;
    if (!ct_mcu_peek(mcu, bits.address, &word))
        return CT_CLAIM_IGNORED;
    uint32_t original = word;
    ct_each(other, &mcu->claims) {
        uint32_t shared = other->bits.address == bits.address ? other->bits.mask & bits.mask : 0;
        if (other->owner != owner && (other->bits.value ^ bits.value) & shared)
            return CT_CLAIM_TAKEN;
        original = (original & ~shared) | (other->original & shared);
    }
    for (size_t i = mcu->claims.count; i-- > 0;) {
        const struct ct_claim *earlier = &mcu->claims.at[i];
        if (earlier->owner == owner && earlier->bits.address == bits.address &&
            earlier->bits.mask == bits.mask)
            ct_erase(&mcu->claims, i, 1);
    }
    ct_push(&mcu->claims, (struct ct_claim){ owner, bits, original });
    bool has_taken = ct_bits_hold(bits, word) ||
                     (set_bits(mcu, bits, word) && ct_mcu_peek(mcu, bits.address, &word) &&
                      ct_bits_hold(bits, word));
    return has_taken ? CT_CLAIMED : CT_CLAIM_IGNORED;
}

enum ct_claim_result ct_mcu_claim(struct ct_mcu *mcu, const void *owner, struct ct_bits bits)
{
    pthread_mutex_lock(&mcu->claims_lock);
    enum ct_claim_result result = claim(mcu, owner, bits);
    pthread_mutex_unlock(&mcu->claims_lock);
    bool is_unheard = result == CT_CLAIM_IGNORED && !(mcu->link && ct_link_state(mcu->link).is_up);
    return is_unheard ? CT_CLAIM_UNHEARD : result;
}

static void undo(struct ct_mcu *mcu, struct ct_claim claim)
{
    struct ct_bits bits = claim.bits;
    ct_each(other, &mcu->claims)
        if (other->bits.address == bits.address)
            bits.mask &= ~other->bits.mask;
    uint32_t word;
    if (ct_bits_hold(bits, claim.original) || !ct_mcu_peek(mcu, bits.address, &word) ||
        !ct_bits_hold(bits, word))
        return;
    bits.value = claim.original;
    set_bits(mcu, bits, word);
}

void ct_mcu_release(struct ct_mcu *mcu, const void *owner)
{
    pthread_mutex_lock(&mcu->claims_lock);
    for (size_t i = mcu->claims.count; i-- > 0;) {
        struct ct_claim claim = mcu->claims.at[i];
        if (claim.owner != owner)
            continue;
        ct_erase(&mcu->claims, i, 1);
        undo(mcu, claim);
    }
    pthread_mutex_unlock(&mcu->claims_lock);
}

static enum ct_claim_result claim_trace(struct ct_mcu *mcu, const void *owner, struct ct_bits dwt)
{
    const uint32_t on = CT_ITM_ITMENA | CT_ITM_TSENA | CT_ITM_TXENA;
    enum ct_claim_result result =
        ct_mcu_claim(mcu, owner, (struct ct_bits){ CT_DEMCR, CT_DEMCR_TRCENA, CT_DEMCR_TRCENA, 0 });
    if (result != CT_CLAIMED)
        return result;
    ct_mcu_poke(mcu, CT_ITM_LAR, CT_UNLOCK_KEY);
    result = ct_mcu_claim(mcu, owner, (struct ct_bits){ CT_ITM_TCR, on, on, 0 });
    return result == CT_CLAIMED && dwt.mask ? ct_mcu_claim(mcu, owner, dwt) : result;
}

bool ct_mcu_claim_trace(struct ct_mcu *mcu, const void *owner, uint32_t mask, uint32_t value,
                        struct ct_error *err)
{
    switch (claim_trace(mcu, owner, (struct ct_bits){ CT_DWT_CTRL, mask, value, 0 })) {
    case CT_CLAIMED:
        return true;
    case CT_CLAIM_UNHEARD:
        return ct_fail(err, "", "there is no connection to the debug server");
    case CT_CLAIM_TAKEN:
        return ct_fail(err, "", "a chosen counter needs the DWT set otherwise");
    default:
        return ct_fail(err, "sample instead of tracing", "this core has no DWT that can trace");
    }
}

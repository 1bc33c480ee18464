/*
 * Sample firmware for QEMU's mps2-an386, a Cortex-M4: a vibration sensor with three tasks. It knows
 * nothing of Countertop, and needs no library. `make demo-mcu` watches it.
 */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define CYCLES REGISTER(0x40028018) /* the board's own counter */
#define NOT_INLINED __attribute__((noinline))

enum {
    CYCLES_PER_MS = 25000,
    FRAME_MS = 1000,
    BANDS = 16,
};

enum mode {
    LISTEN,
    ANALYSE,
    ALARM
};

struct task {
    void (*run)(void);
    uint32_t runs;
    char name[16];
};

volatile uint32_t ticks;
volatile int32_t vibration; /* in thousandths of g */
volatile enum mode mode;
volatile uint32_t bands[BANDS];
struct task *volatile current_task;

/* Two arcs of a parabola, from -1000 to 1000. */
static int32_t wave(uint32_t ms, uint32_t period_ms)
{
    int32_t x = (int32_t)(ms % period_ms * 2000 / period_ms) - 1000;
    return x * (1000 - (x < 0 ? -x : x)) / 250;
}

static void on_systick(void)
{
    /* An emulator on a busy machine misses interrupts, so the time comes from the counter. */
    static uint32_t counted;
    uint32_t ms = ticks ? (CYCLES - counted) / CYCLES_PER_MS : 1;
    counted = ticks ? counted + ms * CYCLES_PER_MS : CYCLES;
    uint32_t now = ticks += ms, phase = now % 6000;
    mode = phase < 2500 ? LISTEN : phase < 5000 ? ANALYSE : ALARM;
    vibration = wave(now, 1500) + (mode == ALARM ? wave(now, 125) / 2 : 0);
}

/* Stands for work that takes so long, however fast the emulator is. It is a macro so that the
 * time is its user's. */
#define WORK_FOR(ms, step)                                                          \
    for (uint32_t began = CYCLES; CYCLES - began < (uint32_t)(ms) * CYCLES_PER_MS;) \
        for (uint32_t i = 0; i < 64 * BANDS; i++)                                   \
    (step)

NOT_INLINED static void filter_samples(void)
{
    WORK_FOR(150, bands[0] = (bands[0] * 7 + (uint32_t)(vibration + 2000)) / 8);
}

NOT_INLINED static void compute_spectrum(void)
{
    WORK_FOR(mode == LISTEN ? 200 : 400, bands[i % BANDS] = bands[0] / (i % BANDS + 1));
}

NOT_INLINED static void send_report(void)
{
    WORK_FOR(mode == ALARM ? 300 : 50, (void)bands[i % BANDS]);
}

struct task idle_task = { .name = "idle" };
struct task tasks[] = {
    { filter_samples, .name = "sensor" },
    { compute_spectrum, .name = "dsp" },
    { send_report, .name = "radio" },
};

static void run_tasks(void)
{
    for (;;) {
        uint32_t frame = ticks / FRAME_MS;
        for (struct task *task = tasks; task < tasks + sizeof tasks / sizeof *tasks; task++) {
            current_task = task;
            task->run();
            task->runs++;
        }
        current_task = &idle_task;
        while (ticks / FRAME_MS == frame)
            __asm__ volatile("wfi");
    }
}

/* From firmware.ld. */
extern uint32_t data_start[], data_end[], data_image[], bss_end[], stack_top[];

void on_reset(void);
void on_reset(void)
{
    for (volatile uint32_t *word = data_start; word < bss_end; word++)
        *word = word < data_end ? data_image[word - data_start] : 0;
    SYSTICK_RELOAD = CYCLES_PER_MS - 1;
    SYSTICK_CONTROL = 7;
    run_tasks();
}

static void on_hard_fault(void)
{
    for (;;)
        __asm__ volatile("wfi");
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    [0] = (void (*)(void))stack_top,
    [1] = on_reset,
    [3] = on_hard_fault,
    [15] = on_systick,
};

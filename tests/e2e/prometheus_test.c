/* record --listen and the OpenMetrics export, with the real Prometheus where it is installed. */
#include "support/ports.h"
#include "support/recorded.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>

#define SERVE_DEMO \
    "record --listen 0 -w motor.rpm -w mode --expose var.mode -m 'twice=2*var.motor.rpm' "

static int port_served(void)
{
    run_until("grep 'serving http://127.0.0.1:' news");
    return (int)strtol(run_ok("sed -n 's/.*serving.*://p' news"), NULL, 10);
}

static struct ct_shown get(int port, const char *path)
{
    return ct_show("curl -sSf --noproxy '*' 'http://127.0.0.1:%d%s'", port, path);
}

static void need_prometheus(void)
{
    if (run("command -v prometheus promtool").status)
        cr_skip_test("`.ci/packages servers` installs Prometheus");
}

Test(prometheus, log_text_and_variables_that_were_not_named_stay_private)
{
    pid_t demo = run_start("exec countertop-demo >/dev/null");
    run_until("readlink /proc/%d/exe | grep countertop-demo", demo);
    pid_t recorder = recorder_start(SERVE_DEMO "-p %d -s log,file=syslog", demo);
    int port = port_served();
    run_until("echo SECRET >>syslog; %s >page; grep 'log_syslog_events_total{.*} [1-9]' page && "
              "grep 'var_mode_seconds_total{.*,state=' page",
              get(port, "/metrics").text);
    const char *page = run_ok("cat page");
    expect_has(page, "# TYPE countertop_workload_cpu_seconds counter\n");
    expect_lacks(page, "SECRET");
    expect_lacks(page, "rpm");
    expect_lacks(page, "twice");
    expect_has(run("%s", get(port, "/").text).err, "404");
    expect_refused(ct_show("countertop record --listen %d -- touch ran", port).text, "in use");
    expect_refused("countertop record --listen 127.0.0.1:70000", "70000");
    run_ok("test ! -e ran");
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
    recorder_end(demo, SIGKILL);
}

Test(prometheus, it_scrapes_what_is_served)
{
    need_prometheus();
    pid_t recorder = recorder_start("record --listen :0");
    scratch_write("scrape.yml",
                  "scrape_configs: [{job_name: ct, scrape_interval: 500ms, "
                  "static_configs: [{targets: ['127.0.0.1:%d']}]}]\n",
                  port_served());
    int port = free_port();
    pid_t server = run_start("exec prometheus --config.file=scrape.yml --storage.tsdb.path=data "
                             "--web.listen-address=127.0.0.1:%d 2>log",
                             port);
    run_until(
        "sleep 0.3; promtool query instant http://127.0.0.1:%d 'countertop_memory_used_bytes > 1e6 "
        "and on() countertop_cpu_busy_ratio{part=\"all\"} <= 1' | grep 'job=\"ct\"'",
        port);
    recorder_end(server, SIGKILL);
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0);
}

Test(prometheus, promtool_backfills_every_kind_whatever_its_name)
{
    struct ct_model *model = ct_model_new();
    script_run(model, .wall_ns = 1000 * CT_SECOND);
    script_count(model, script_track(model, "a\"b\\\n", "x[0]", .help = "\"\\"), 0, CT_SECOND, 5);
    script_count(model, script_track(model, NULL, "x.0"), 0, CT_SECOND, 6);
    script_feed(model, script_track(model, NULL, "x.0.total", .kind = CT_GAUGE), 0, { 7 });
    script_save(model, "odd.ctr");
    ct_model_free(model);
    run_ok("countertop export odd.ctr --format openmetrics -o odd.om && "
           "countertop export $SOURCE/tests/recording/version1.ctr --format openmetrics -o v1.om");
    expect_has(run_ok("cat odd.om"),
               "countertop_x_0_2_total{host=\"bench\",part=\"all\"} 6 1001.000");

    need_prometheus();
    const char *stored = run_ok("for name in odd v1; do "
                                "promtool tsdb create-blocks-from openmetrics $name.om $name && "
                                "mkdir $name/wal && promtool tsdb dump $name || exit; done");
    expect_has(stored, "x_0_total\", host=\"bench\", part=\"a\\\"b\\\\␊\"} 5 1001000\n");
    expect_has(stored, "x_0_total_value\", host=\"bench\", part=\"all\"} 7 1001000\n");
    expect_has(stored,
               "link_bytes_total\", host=\"board\", part=\"port0\"} 360000 1767225603600\n");
    expect_has(stored, "cpu_busy_ratio\", host=\"board\", part=\"all\"} 0.5 1767225601000\n");
    expect_has(stored, "part=\"all\", state=\"RUN\"} 2 1767225603600\n");
    expect_has(stored, "step_seconds_total\", host=\"board\", part=\"all\"} 0.9 1767225603600\n");
    expect_has(stored, "step_calls_total\", host=\"board\", part=\"all\"} 3 1767225603600\n");
}

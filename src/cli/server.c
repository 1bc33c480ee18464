#include "cli/server.h"

#include "base/file.h"
#include "base/library.h"
#include "base/socket.h"
#include "base/units.h"
#include "report/metrics.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/mman.h>
#include <unistd.h>

/* clang-format off */
#define HTTPD_CALLS(X) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_get_daemon_info) X(MHD_get_timeout) X(MHD_run) \
    X(MHD_create_response_from_fd) X(MHD_add_response_header) X(MHD_queue_response) \
    X(MHD_destroy_response)
/* clang-format on */
CT_LIBRARY(httpd, "libmicrohttpd.so.12", "libmicrohttpd12", HTTPD_CALLS);

enum {
    MOST_CONNECTIONS = 32,
    IDLE_SECONDS = 30,
};

struct ct_server {
    struct ct_engine *engine;
    struct MHD_Daemon *daemon;
    struct ct_output body;
};

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct ct_server *server = context;
    struct ct_output *body = &server->body;
    bool is_scrape =
        ct_streq(url, "/metrics") && (ct_streq(method, "GET") || ct_streq(method, "HEAD"));
    *body = (struct ct_output){ .fd = memfd_create("metrics", MFD_CLOEXEC) };
    if (is_scrape)
        ct_metrics_write(body, server->engine->model, &server->engine->settings->exposed);
    else
        ct_output_text(body, "Countertop serves only GET /metrics\n");
    ct_output_flush(body);
    struct MHD_Response *response =
        body->errnum
            ? NULL
            : httpd.MHD_create_response_from_fd((size_t)lseek(body->fd, 0, SEEK_END), body->fd);
    if (!response) {
        ct_close(&body->fd);
        return MHD_NO;
    }
    httpd.MHD_add_response_header(
        response, MHD_HTTP_HEADER_CONTENT_TYPE,
        is_scrape ? "application/openmetrics-text; version=1.0.0; charset=utf-8" : "text/plain");
    enum MHD_Result result = httpd.MHD_queue_response(
        connection, is_scrape ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    httpd.MHD_destroy_response(response);
    return result;
}

/* PORT, ADDRESS:PORT or [ADDRESS]:PORT. */
static struct addrinfo *resolve(const char *wish, struct ct_error *err)
{
    const char *colon = strrchr(wish, ':'), *port = colon ? colon + 1 : wish;
    char *host = colon && colon > wish ? ct_endpoint_host(wish) : ct_strdup("127.0.0.1");
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    int64_t number;
    if (ct_parse_integer(port, 0, UINT16_MAX, &number, err)) {
        int failure = getaddrinfo(host, ct_show("%d", (int)number).text, &hints, &found);
        if (failure)
            ct_reject(err, "give PORT or ADDRESS:PORT", "`%s`: %s", host, gai_strerror(failure));
    }
    free(host);
    return found;
}

static int listen_on(const char *wish, struct ct_error *err)
{
    struct addrinfo *address = resolve(wish, err);
    if (!address) {
        ct_error_within(err, "--listen");
        return -1;
    }
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        ct_reject(err, "choose a free port above 1023, on an address of this machine",
                  "cannot listen on %s: %s", wish, strerror(errno));
        ct_close(&fd);
    }
    freeaddrinfo(address);
    return fd;
}

static void tell_url(struct ct_news *news, int fd)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0 &&
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        ct_news_say(news,
                    strchr(host, ':') ? "serving http://[%s]:%s/metrics"
                                      : "serving http://%s:%s/metrics",
                    host, port);
}

struct ct_server *ct_server_new(struct ct_engine *engine, struct ct_error *err)
{
    int fd = ct_library_load(&httpd_library, err) ? listen_on(engine->settings->listen, err) : -1;
    if (fd < 0)
        return NULL;
    struct ct_server *server = ct_new(struct ct_server);
    server->engine = engine;
    server->daemon = httpd.MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_END);
    if (!server->daemon) {
        ct_fail(err, "check `ulimit -n`", "cannot start the HTTP server");
        free(server);
        return NULL;
    }
    tell_url(&engine->news, fd);
    return server;
}

void ct_server_free(struct ct_server *server)
{
    if (server)
        httpd.MHD_stop_daemon(server->daemon);
    free(server);
}

unsigned ct_server_wait(struct ct_server *server, int64_t deadline_ns)
{
    struct pollfd ready = {
        httpd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0
    };
    MHD_UNSIGNED_LONG_LONG ms;
    if (httpd.MHD_get_timeout(server->daemon, &ms) == MHD_YES)
        deadline_ns = CT_MIN(deadline_ns, ct_now_ns() + (int64_t)ms * CT_MS);
    unsigned events = ct_engine_wait(server->engine, &ready, 1, deadline_ns);
    httpd.MHD_run(server->daemon);
    return events;
}

#include "base/socket.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

bool ct_await_fd(int fd, short events, int64_t deadline_ns)
{
    int64_t wait_ns = deadline_ns - ct_now_ns();
    struct timespec timeout = ct_timespec(CT_MAX(wait_ns, 0));
    return ppoll(&(struct pollfd){ fd, events, 0 }, 1, &timeout, NULL) > 0;
}

bool ct_is_host_and_port(const char *text)
{
    const char *colon = strrchr(text, ':');
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] && !strchr(text, '/');
}

char *ct_endpoint_host(const char *endpoint)
{
    const char *colon = strrchr(endpoint, ':');
    size_t brackets = *endpoint == '[' && colon[-1] == ']';
    return ct_strndup(endpoint + brackets, (size_t)(colon - endpoint) - 2 * brackets);
}

/* -1 with errno. */
static int connect_to(const struct sockaddr *address, socklen_t size, int64_t deadline_ns)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int failure = fd < 0 || connect(fd, address, size) < 0 ? errno : 0;
    if (failure == EINPROGRESS) {
        failure = ETIMEDOUT;
        if (ct_await_fd(fd, POLLOUT, deadline_ns))
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    }
    if (failure)
        ct_close(&fd);
    errno = failure;
    return fd;
}

static int connect_by_path(const char *path, int64_t deadline_ns, const char **reason)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    bool fits = (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path) <
                sizeof address.sun_path;
    int fd = fits ? connect_to((struct sockaddr *)&address, sizeof address, deadline_ns) : -1;
    *reason = strerror(fits ? errno : ENAMETOOLONG);
    return fd;
}

static int connect_by_name(const char *endpoint, int64_t deadline_ns, const char **reason)
{
    const char *port = strrchr(endpoint, ':') + 1;
    char *host = ct_endpoint_host(endpoint);
    struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, *found;
    int fd = -1, failure = getaddrinfo(*host ? host : NULL, port, &hints, &found);
    free(host);
    if (failure) {
        *reason = gai_strerror(failure);
        return -1;
    }
    for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
        fd = connect_to(each->ai_addr, each->ai_addrlen, deadline_ns);
    *reason = strerror(errno);
    freeaddrinfo(found);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

int ct_connect(const char *endpoint, int64_t patience_ns, struct ct_error *err)
{
    int64_t deadline_ns = ct_now_ns() + patience_ns;
    const char *reason;
    int fd = ct_is_host_and_port(endpoint) ? connect_by_name(endpoint, deadline_ns, &reason)
                                           : connect_by_path(endpoint, deadline_ns, &reason);
    if (fd < 0)
        ct_fail(err, "", "cannot connect to %s: %s", endpoint, reason);
    return fd;
}

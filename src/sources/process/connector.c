#include "sources/process/connector.h"

#include "base/file.h"

#include <errno.h>
#include <sys/socket.h>

#include <linux/connector.h>
#include <linux/netlink.h>

#define PAYLOAD_AT (NLMSG_HDRLEN + sizeof(struct cn_msg))
#define SOCKET_BYTES (2 << 20)

static bool request(int fd, enum proc_cn_mcast_op op)
{
    uint8_t packet[PAYLOAD_AT + sizeof op];
    struct nlmsghdr header = { .nlmsg_len = sizeof packet, .nlmsg_type = NLMSG_DONE };
    struct cn_msg message = { .id = { CN_IDX_PROC, CN_VAL_PROC }, .len = sizeof op };
    memcpy(packet, &header, sizeof header);
    memcpy(packet + NLMSG_HDRLEN, &message, sizeof message);
    memcpy(packet + PAYLOAD_AT, &op, sizeof op);
    return send(fd, packet, sizeof packet, 0) > 0;
}

bool ct_connector_next(struct ct_connector *connector, struct proc_event *event)
{
    uint8_t packet[PAYLOAD_AT + sizeof *event] = { 0 };
    struct sockaddr_nl sender = { 0 };
    ssize_t got;
    do {
        socklen_t length = sizeof sender;
        got =
            recvfrom(connector->fd, packet, sizeof packet, 0, (struct sockaddr *)&sender, &length);
    } while (got < 0 ? errno == ENOBUFS : sender.nl_pid != 0);
    if (got < 0)
        return false;
    struct cn_msg message;
    memcpy(&message, packet + NLMSG_HDRLEN, sizeof message);
    memcpy(event, packet + PAYLOAD_AT, sizeof *event);
    if (event->cpu < UINT16_MAX) {
        ct_extend(&connector->next_sequence, event->cpu + 1);
        uint32_t *next = &connector->next_sequence.at[event->cpu];
        if (*next && message.seq > *next)
            connector->dropped += message.seq - *next;
        *next = message.seq + 1;
    }
    return true;
}

/* The kernel answers before the request returns, or ignores it, as it does one from a container. */
static bool is_acknowledged(struct ct_connector *connector)
{
    struct proc_event event;
    while (ct_connector_next(connector, &event))
        if (event.what == PROC_EVENT_NONE)
            return event.event_data.ack.err == 0;
    return false;
}

bool ct_connector_open(struct ct_connector *connector)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    *connector = (struct ct_connector){ .fd = fd };
    if (fd < 0)
        return false;
    int size = SOCKET_BYTES;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) < 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        request(fd, PROC_CN_MCAST_LISTEN) && is_acknowledged(connector))
        return true;
    ct_close(&connector->fd);
    return false;
}

void ct_connector_close(struct ct_connector *connector)
{
    /* Before Linux 6.6, closing the socket leaves the kernel composing events for nobody. */
    if (connector->fd >= 0)
        request(connector->fd, PROC_CN_MCAST_IGNORE);
    ct_close(&connector->fd);
    ct_vec_free(&connector->next_sequence);
}

#include "support/ports.h"

#include <criterion/criterion.h>
#include <netinet/in.h>
#include <unistd.h>

int listen_anywhere(int *port)
{
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 1) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int free_port(void)
{
    int port;
    close(listen_anywhere(&port));
    return port;
}

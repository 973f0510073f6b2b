#include <fcntl.h>
#include <libaio.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char text[32] = "";
    io_context_t queue = 0;
    struct iocb request, *requests = &request;
    struct io_event done;

    io_prep_pread(&request, open(argv[argc - 1], O_RDONLY), text, sizeof text - 1, 0);
    if (io_setup(1, &queue) || io_submit(queue, 1, &requests) != 1) return 1;
    if (io_getevents(queue, 1, 1, &done, NULL) != 1) return 1;
    printf("read %s\n", text);
    return io_destroy(queue);
}

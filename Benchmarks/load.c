// One load generator for both relays, so that neither is measured through a faster client.
//
//   load SERVER PORT send  CONNECTIONS REQUESTS QUEUES FIRST   posts to QUEUES queues in turn, numbered from FIRST
//   load SERVER PORT pairs CONNECTIONS REQUESTS                each post is taken by a long poll that is waiting
//   load SERVER PORT idle  CONNECTIONS                         holds long polls until standard input ends
//
// SERVER is dyad, nchan or bare. It says "ready" once connected, starts on a line of input, and ends by printing
// seconds and the 99th percentile of latency in seconds. Any unexpected answer is fatal.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

enum { BLOB = 1056 };

typedef struct Link {
    SSL *tls;
    struct Link *partner;
    bool is_poller, is_busy;
    long queue;
    double posted;
    char resume[128];  // Nchan's place in a channel.
    char input[4096];
    size_t filled;
} Link;

static bool is_dyad, is_bare;
static int events;

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "load: %s\n", what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void connect_link(Link *link, SSL_CTX *context, int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int descriptor = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0, "cannot connect");
    link->tls = SSL_new(context);
    SSL_set_fd(link->tls, descriptor);
    require(SSL_connect(link->tls) == 1, "TLS failed");
    epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.ptr = link}});
}

static void request(Link *link) {
    char text[512 + BLOB] = {0};
    int size, body = link->is_poller ? 0 : BLOB + (is_dyad ? 4 : 0);
    if (is_dyad) {
        size = sprintf(text, "POST /v1/%s HTTP/1.1\r\nHost: x\r\nDyad-Queue: %064lx\r\nContent-Length: %d\r\n\r\n",
                       link->is_poller ? "fetch?wait=55" : "send", link->queue, body);
        memcpy(text + size, &(uint32_t){htonl(BLOB)}, 4);
    } else if (link->is_poller) {
        size = sprintf(text, "GET /sub/%064lx HTTP/1.1\r\nHost: x\r\n%s\r\n", link->queue, link->resume);
    } else {
        size = sprintf(text, "POST /%s/%064lx HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n",
                       is_bare ? "bare" : "pub", link->queue, body);
    }
    link->posted = now();
    link->is_busy = true;
    require(SSL_write(link->tls, text, size + body) == size + body, "cannot write");
}

static const char *field(const Link *link, const char *name) {
    const char *found = strstr(link->input, name);
    return found ? found + strlen(name) : NULL;
}

// True once a whole answer has come.
static bool receive(Link *link) {
    do {
        int count = SSL_read(link->tls, link->input + link->filled, sizeof link->input - 1 - link->filled);
        require(count > 0, "the server closed a connection");
        link->filled += count;
    } while (SSL_has_pending(link->tls));
    link->input[link->filled] = 0;
    const char *body = field(link, "\r\n\r\n"), *length = field(link, "Content-Length: ");
    size_t size = length ? atol(length) : 0;
    if (!body || link->filled < (size_t)(body - link->input) + size) return false;
    require(strncmp(link->input, "HTTP/1.1 20", 11) == 0, link->input);
    require(!link->is_poller || size == BLOB + (is_dyad ? 4u : 0u), "a poll did not get one blob");
    if (link->is_poller && !is_dyad) {
        const char *date = field(link, "Last-Modified: "), *tag = field(link, "Etag: ");
        require(date && tag, "no place in the channel");
        snprintf(link->resume, sizeof link->resume, "If-Modified-Since: %.*s\r\nIf-None-Match: %.*s\r\n",
                 (int)strcspn(date, "\r"), date, (int)strcspn(tag, "\r"), tag);
    }
    link->filled = 0;
    link->is_busy = false;
    return true;
}

static int ascending(const void *left, const void *right) {
    return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

int main(int count, char **words) {
    require(count >= 5, "see the top of load.c for usage");
    is_dyad = strcmp(words[1], "dyad") == 0;
    is_bare = strcmp(words[1], "bare") == 0;
    bool pairs = strcmp(words[3], "pairs") == 0, idle = strcmp(words[3], "idle") == 0;
    long width = atol(words[4]) * (pairs ? 2 : 1), total = count > 5 ? atol(words[5]) : 0;
    long queues = count > 7 ? atol(words[6]) : 1, first = count > 7 ? atol(words[7]) : 0;

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_read_ahead(context, 1);
    events = epoll_create1(0);
    Link *links = calloc(width, sizeof *links);
    for (long index = 0; index < width; index++) {
        Link *link = &links[index];
        connect_link(link, context, atoi(words[2]));
        link->is_poller = idle || (pairs && index % 2);
        link->queue = pairs ? index / 2 : index;
        link->partner = pairs ? &links[index ^ 1] : link;
        if (link->is_poller) request(link);
    }
    puts("ready");
    fflush(stdout);
    if (getchar() == EOF || idle) return 0;

    double *latencies = calloc(total, sizeof *latencies), start = now();
    long started = 0, finished = 0;
    for (; started < total && started < (pairs ? width / 2 : width); started++) {
        Link *link = &links[pairs ? started * 2 : started];
        if (!pairs) link->queue = first + started % queues;
        request(link);
    }
    while (finished < total) {
        struct epoll_event ready[64];
        int ready_count = epoll_wait(events, ready, 64, 20000);
        require(ready_count > 0, "the server has stopped answering");
        for (int index = 0; index < ready_count; index++) {
            Link *link = ready[index].data.ptr, *sender = link->is_poller ? link->partner : link;
            if (!receive(link)) continue;
            if (link->is_poller || !pairs) latencies[finished++] = now() - sender->posted;
            // A pair's next round begins when both of its answers are in.
            if (link->partner->is_busy || started == total) continue;
            if (pairs) request(sender->partner); else sender->queue = first + started % queues;
            request(sender);
            started++;
        }
    }
    double seconds = now() - start;
    qsort(latencies, total, sizeof *latencies, ascending);
    printf("%f %f\n", seconds, latencies[total * 99 / 100]);
    return 0;
}

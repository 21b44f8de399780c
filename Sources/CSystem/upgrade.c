#define _GNU_SOURCE
#include "dyad_upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

const char *dyad_started_path(void) { return (const char *)getauxval(AT_EXECFN); }

static int spawn_with(char *const arguments[], const int descriptors[], int count, pid_t *child) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = 0;
    for (int number = 0; number < count && error == 0; number++) {
        error = posix_spawn_file_actions_adddup2(&files, descriptors[number], number);
    }
    if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&files, count);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    if (error == 0) error = posix_spawn(child, arguments[0], &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

int dyad_spawn_inheriting(char *const arguments[], const int descriptors[], int count, pid_t *child) {
    // Copies above the new numbers, so that putting one in its place cannot overwrite another.
    int copies[count];
    int made = 0;
    while (made < count && (copies[made] = fcntl(descriptors[made], F_DUPFD_CLOEXEC, count)) >= 0) made++;
    int error = made < count ? errno : spawn_with(arguments, copies, count, child);
    while (made > 0) close(copies[--made]);
    return error;
}

void dyad_adopt_orphans(void) { prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }

int dyad_memory_file(const char *name) { return memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING); }

int dyad_fix_size(int file, off_t size) {
    return ftruncate(file, size) == 0 ? fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) : -1;
}

static int drop_pages_of(struct dl_phdr_info *object, size_t size, void *unused) {
    uintptr_t mask = (uintptr_t)getpagesize() - 1;
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W)) continue;
        // Whole pages only: one that is shared with a writable segment may hold data.
        uintptr_t start = (object->dlpi_addr + segment->p_vaddr + mask) & ~mask;
        uintptr_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_filesz) & ~mask;
        if (start < end) madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void dyad_drop_program_pages(void) { dl_iterate_phdr(drop_pages_of, NULL); }

int dyad_abstract_socket(const char *name, bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;

    int end = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (end < 0) return -1;
    bool is_done = listens ? bind(end, (struct sockaddr *)&address, size) == 0 && listen(end, 16) == 0
                           : connect(end, (struct sockaddr *)&address, size) == 0;
    if (is_done) return end;
    int error = errno;
    close(end);
    errno = error;
    return -1;
}

pid_t dyad_peer_process(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : -1;
}

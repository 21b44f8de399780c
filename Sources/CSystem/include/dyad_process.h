// Linux calls that Swift cannot import: they are variadic or need _GNU_SOURCE.
#pragma once
#include <sys/file.h>
#include <sys/types.h>

/// Turns off core dumps and tracing by other processes of the same user. Returns 0, or -1 with errno set.
int dyad_forbid_core_dumps(void);

/// The user at the other end of a Unix socket. Returns 0, or -1 with errno set.
int dyad_peer_user(int socket, uid_t *user);

/// Starts `path` in a session of its own, with /dev/null as its standard streams, `report` as descriptor 3, and no
/// other descriptor or signal setting of ours. Returns 0 or an error number.
int dyad_spawn_detached(const char *path, char *const arguments[], int report, pid_t *child);

/// Gives the allocator's free pages back to the kernel.
void dyad_trim_heap(void);

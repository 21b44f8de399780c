// Linux calls with which a relay replaces its program. Swift cannot import them: they are variadic or need _GNU_SOURCE.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

/// The path that this program was started by, with its links unresolved; or NULL.
const char *dyad_started_path(void);

/// Starts the program `arguments[0]` in a session of its own, with `descriptors` as its 0, 1, 2 and so on. It gets no other
/// descriptor or signal setting of ours. Returns 0 or an error number.
int dyad_spawn_inheriting(char *const arguments[], const int descriptors[], int count, pid_t *child);

/// Makes this process the parent of any descendant whose own parent ends.
void dyad_adopt_orphans(void);

/// An empty file that is in memory only and has no path; or -1 with errno set.
int dyad_memory_file(const char *name);

/// Gives such a file a size that nobody can change again. Returns 0, or -1 with errno set.
int dyad_fix_size(int file, off_t size);

/// Takes the read-only pages of the program and its libraries out of the resident size. Those that are used come back.
void dyad_drop_program_pages(void);

/// A non-blocking SOCK_SEQPACKET socket that listens on that abstract name, or is connected to it; or -1 with errno set.
int dyad_abstract_socket(const char *name, bool listens);

/// The process at the other end of a Unix socket, or -1.
pid_t dyad_peer_process(int socket);

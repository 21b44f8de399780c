import Basics
import CSystem
import Glibc
import Net
import Vault

/// Held by a home's one daemon, or by `wipe`. The kernel lets go of it however the process ends.
///
/// Its one byte says whether messages are held, which is how the next start knows that some were lost.
package final class HomeLock {
    private static let name = "/daemon.lock"

    private let file: Int32
    private let path: String
    private var isMarked: Bool
    let wasMarked: Bool

    /// Nil if someone else has it.
    package init?(_ home: Home) throws(Failure) {
        try Files.makeDirectory(home.directory)
        let path = home.directory + Self.name
        let file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0o600)
        guard file >= 0 else { throw .system("open \(path)") }
        var status = stat()
        // A file with no name left was wiped while we were opening it.
        guard lockf(file, F_TLOCK, 0) == 0, fstat(file, &status) == 0, status.st_nlink > 0 else {
            close(file)
            return nil
        }
        var byte: UInt8 = 0
        wasMarked = pread(file, &byte, 1, 0) == 1 && byte == UInt8(ascii: "1")
        (self.file, self.path, isMarked) = (file, path, true)
    }

    deinit { close(file) }

    /// Looks without taking it, so that looking never turns a starting daemon away.
    package static func isHeld(_ home: Home) -> Bool {
        let file = open(home.directory + name, O_RDONLY | O_CLOEXEC)
        guard file >= 0 else { return false }
        defer { close(file) }
        return lockf(file, F_TEST, 0) != 0
    }

    /// Overwrites in place, so it works on a full disk. It is not synced, so a power cut may go unreported.
    func mark(holdsMessages: Bool) {
        guard holdsMessages != isMarked else { return }
        isMarked = holdsMessages
        _ = pwrite(file, holdsMessages ? "1" : "0", 1, 0)
    }

    var isInPlace: Bool {
        var status = stat()
        return fstat(file, &status) != 0 || status.st_nlink > 0
    }

    /// A script that deletes its throw-away home would otherwise leave a daemon that no command can reach. It is best
    /// effort, since a user may have no inotify instance left.
    func onRemoval(in loop: EventLoop, _ body: @escaping () -> Void) {
        let watcher = inotify_init1(Int32(IN_NONBLOCK | IN_CLOEXEC))
        guard watcher >= 0, inotify_add_watch(watcher, path, UInt32(IN_ATTRIB)) >= 0 else { return }
        try? loop.watch(watcher, for: .read) { [unowned self] _ in
            var events = Bytes(repeating: 0, count: 4096)
            if read(watcher, &events, events.count) > 0, !isInPlace { body() }
        }
    }

    package func remove() { unlink(path) }
}

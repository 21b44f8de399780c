import Basics
import CSystem
import Glibc

/// The path that the relay was started from, and the file that was there when this process began.
struct Program {
    let path: String
    private let original: stat?

    /// Links stay unresolved, so that pointing one at a new version counts as installing it.
    init(path given: String?) {
        let started = dyad_started_path().map { String(systemString: $0) }
        // A program that was run by its descriptor has only the name that the kernel keeps for it.
        let byPath = started.flatMap { $0.hasPrefix("/dev/fd/") || $0.hasPrefix("/proc/") ? nil : $0 }
        let path = given ?? byPath ?? Self.resolve("/proc/self/exe") ?? ""
        self.path = path.hasPrefix("/") ? path : (Self.resolve(".") ?? ".") + "/" + path
        original = Self.status(of: self.path)
    }

    var hasChanged: Bool {
        guard let original, let current = Self.status(of: path) else { return true }
        // A file system may give the new file the number of the one that it replaces.
        return !current.isSameFile(as: original) || current.st_ctim.tv_sec != original.st_ctim.tv_sec
            || current.st_ctim.tv_nsec != original.st_ctim.tv_nsec
    }

    private static func status(of path: String) -> stat? {
        var status = stat()
        return stat(path.systemString, &status) == 0 ? status : nil
    }

    private static func resolve(_ path: String) -> String? {
        guard let resolved = realpath(path, nil) else { return nil }
        defer { free(resolved) }
        return String(systemString: resolved)
    }
}

import Basics
import Glibc

extension Home {
    /// Refuses a home that is another user's, or that would be made in another user's directory. Our files there would
    /// be private to us, and would lock that user out.
    package func checkOwner() throws(Failure) {
        for path in [directory, Files.parent(of: deviceSecretPath)] { try checkOwner(ofDirectory: path) }
        for path in [vaultDirectory, deviceSecretPath] {
            if let owner = Self.status(of: path)?.st_uid, owner != geteuid() { throw .notOurs(path, owner: owner) }
        }
    }

    private func checkOwner(ofDirectory path: String) throws(Failure) {
        guard let owner = Self.status(of: path)?.st_uid else { return try checkPlace(forNew: path) }
        // A container's volume often belongs to root, and is writable so that the container's user can keep files in it.
        let isLentByRoot = owner == 0 && access(path.systemString, W_OK) == 0
        guard owner == geteuid() || isLentByRoot else { throw .notOurs(path, owner: owner) }
    }

    /// Goes by the nearest directory above it that exists.
    private func checkPlace(forNew path: String) throws(Failure) {
        let above = Files.parent(of: path)
        guard above != path else { return }
        guard let status = Self.status(of: above) else { return try checkPlace(forNew: above) }
        // Permissions show whether an ordinary user is welcome in a place that they named. They do not stop root.
        let isShared = status.st_mode & S_ISVTX != 0 || (isExplicit && geteuid() != 0)
        guard [0, geteuid()].contains(status.st_uid) || isShared else { throw .notOurs(above, owner: status.st_uid) }
    }

    private static func status(of path: String) -> stat? {
        var status = stat()
        return stat(path.systemString, &status) == 0 ? status : nil
    }
}

extension Failure {
    fileprivate static func notOurs(_ path: String, owner: uid_t) -> Self {
        Self(
            .usage, .notOurHome,
            "\(path) is owned by another user, \(System.userName(owner)), and this command runs as \(System.userName(geteuid()))",
            remedy: "run dyad as its owner, or name a home of your own with --home; if it should be yours, chown -R it")
    }
}

extension System {
    /// DyadKit may ask from any thread.
    package static func userName(_ user: uid_t) -> String {
        withUnsafeTemporaryAllocation(of: CChar.self, capacity: 4096) { buffer in
            var entry = passwd()
            var found: UnsafeMutablePointer<passwd>?
            guard let start = buffer.baseAddress, getpwuid_r(user, &entry, start, buffer.count, &found) == 0,
                found != nil
            else { return "uid \(user)" }
            return String(systemString: entry.pw_name)
        }
    }
}

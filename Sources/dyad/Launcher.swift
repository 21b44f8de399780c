import Basics
import CSystem
import Control
import Daemon
import Glibc
import Vault

/// Finds a home's daemon, or starts one that outlives this command.
struct Launcher {
    /// Makes the allocator overwrite what is freed, so that an expired message really leaves memory. Its per-thread
    /// cache would skip that, and can be turned off only from the environment.
    private static let tunables = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=255"
    /// On this descriptor a detached daemon says how its start went, and then closes it.
    private static let report = Descriptor(3, name: "the starting command")

    let home: Home
    let deadline: Instant?

    func connect() throws(Failure) -> Int32 {
        let control = ControlSocket(directory: home.directory)
        let giveUp = System.now + .seconds(30)
        // Several commands may race here, or the old daemon may still be leaving. The home's lock picks one winner.
        while System.now < min(giveUp, deadline ?? giveUp) {
            if let socket = try control.connect() { return socket }
            let hasStarted = HomeLock.isHeld(home) ? false : try spawn()
            if !hasStarted { usleep(3000) }
        }
        throw Failure(
            .timedOut, "timeout", "timed out while waiting for the daemon of \(home.directory)",
            remedy: "run 'dyad daemon' to see why it does not start")
    }

    /// False if another daemon got there first.
    private func spawn() throws(Failure) -> Bool {
        var ends: [Int32] = [-1, -1]
        guard pipe(&ends) == 0 else { throw .system("make a pipe") }
        defer { close(ends[0]) }
        var child: pid_t = 0
        let words = ["daemon", "--detached"] + (home.isExplicit ? ["--home", home.directory] : [])
        _ = Self.setTunables()
        let code = try Self.withOwnProgram(words) { dyad_spawn_detached($0, $1, ends[1], &child) }
        close(ends[1])
        guard code == 0 else { throw .system("start the daemon", code: code) }

        let pipe = Descriptor(ends[0], name: "the daemon's report")
        guard pipe.wait(for: POLLIN, until: deadline) else { throw .timedOut }
        guard let report = try? JSON(parsing: pipe.read()) else {
            throw Failure(
                .failed, "daemon-ended", "the daemon ended as it started", remedy: "run 'dyad daemon' to see why")
        }
        if let warning = report["warning"].string { Descriptor.error.say("warning: " + warning) }
        guard !report["error"].isNull else { return true }
        waitpid(child, nil, 0)
        guard case let failure = RPC.failure(in: report["error"]), failure.kind != "already-running" else {
            return false
        }
        throw failure
    }

    /// The daemon's side: returns when it is stopped.
    static func runDaemon(home: Home, isDetached: Bool) throws(Failure) {
        if setTunables() {
            _ = try withOwnProgram(System.words.map { String(decoding: $0, as: UTF8.self) }) { execv($0, $1) }
        }
        umask(0o077)
        let daemon: Daemon
        do throws(Failure) {
            guard let lock = try HomeLock(home) else {
                throw Failure(
                    .failed, "already-running", "\(home.directory) already has a daemon",
                    remedy: "end that one with 'dyad stop'")
            }
            daemon = try Daemon(home: home, lock: lock)
        } catch {
            if isDetached { try? report.write(JSON.object([("error", RPC.error(error))]).line) }
            throw error
        }
        if isDetached {
            try? report.write(JSON.object([("warning", JSON(daemon.startWarning))]).line)
            close(report.number)
        } else {
            if let warning = daemon.startWarning { Descriptor.error.say("warning: " + warning) }
            Descriptor.error.say("dyad \(dyadVersion) is serving \(home.directory.visible())")
        }
        // The caller's directory should be free to go, but OpenSSL reads these paths later.
        for name in ["SSL_CERT_FILE", "SSL_CERT_DIR"] {
            guard let path = System.environment(name).flatMap({ realpath($0, nil) }) else { continue }
            setenv(name, path, 1)
            free(path)
        }
        _ = chdir("/")
        daemon.run()
    }

    /// False if they were set already.
    private static func setTunables() -> Bool {
        let present = System.environment("GLIBC_TUNABLES")
        guard present?.hasSuffix(tunables) != true else { return false }
        return setenv("GLIBC_TUNABLES", present.map { $0 + ":" + tunables } ?? tunables, 1) == 0
    }

    private static func withOwnProgram(
        _ words: [String], _ body: (String, [UnsafeMutablePointer<CChar>?]) -> Int32
    ) throws(Failure) -> Int32 {
        guard let resolved = realpath("/proc/self/exe", nil) else { throw .system("find this program") }
        let path = String(cString: resolved)
        let vector = [resolved] + words.map { strdup($0) }
        defer { for word in vector { free(word) } }
        return body(path, vector + [nil])
    }
}

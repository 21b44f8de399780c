import API
import Basics
import Daemon
import Glibc
import Net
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

    /// `isNew` if no daemon was running, whichever of the commands that raced to start one has won.
    func connect() throws(Failure) -> (socket: Int32, isNew: Bool) {
        var isNew = false
        let control = ControlSocket(directory: home.directory)
        let giveUp = System.now + .seconds(30)
        // Several commands may race here, or the old daemon may still be leaving. The home's lock picks one winner.
        while System.now < min(giveUp, deadline ?? giveUp) {
            if let socket = try control.connect() { return (socket, isNew) }
            isNew = true
            let hasStarted = HomeLock.isHeld(home) ? false : try spawn()
            if !hasStarted { usleep(3000) }
        }
        throw Failure(
            .timedOut, .timeout, "timed out while waiting for the daemon of \(home.directory)",
            remedy: "run 'dyad daemon' to see why it does not start")
    }

    /// False if another daemon got there first.
    private func spawn() throws(Failure) -> Bool {
        let (reading, writing) = try Subprocess.pipe()
        defer { close(reading) }
        let words =
            try [Self.ownProgram(), "daemon", "--detached"] + (home.isExplicit ? ["--home", home.directory] : [])
        _ = Self.setTunables()
        let child: pid_t
        do {
            defer { close(writing) }
            child = try Subprocess.spawn(words, report: writing)
        }

        let pipe = Descriptor(reading, name: "the daemon's report")
        guard pipe.wait(for: POLLIN, until: deadline) else { throw .timedOut }
        guard let report = try? StartReport(json: JSON(parsing: pipe.read())) else {
            throw Failure(
                .failed, .daemonEnded, "the daemon ended as it started", remedy: "run 'dyad daemon' to see why")
        }
        if let warning = report.warning { Descriptor.error.say("warning: " + warning) }
        guard let failure = report.failure else { return true }
        waitpid(child, nil, 0)
        if failure.kind == .alreadyRunning { return false }
        throw failure
    }

    /// The daemon's side: returns when it is stopped.
    static func runDaemon(home: Home, isDetached: Bool, passcode: () throws(Failure) -> Passcode?) throws(Failure) {
        if setTunables() {
            Subprocess.replaceThisProcess(
                with: try [ownProgram()] + System.words.map { String(systemBytes: $0) })
        }
        umask(0o077)
        let (daemon, warning): (Daemon, String?)
        do throws(Failure) {
            guard let lock = try HomeLock(home) else {
                throw Failure(
                    .failed, .alreadyRunning, "\(home.directory) already has a daemon",
                    remedy: "end that one with 'dyad stop'")
            }
            daemon = try Daemon(home: home, lock: lock)
            warning = daemon.startWarning
            if let passcode = try passcode() {
                daemon.locksWhenIdle = false
                try daemon.unlock(with: passcode)
            }
        } catch {
            if isDetached { try? report.write(StartReport(failure: error).json.line) }
            throw error
        }
        if isDetached {
            try? report.write(StartReport(warning: warning).json.line)
            close(report.number)
        } else {
            if let warning { Descriptor.error.say("warning: " + warning) }
            Descriptor.error.say("dyad \(dyadVersion) is serving \(home.directory.visible())")
        }
        // The caller's directory should be free to go. A notifier that we start must still find the same authorities.
        for variable in try TrustStore.fromEnvironment().variables {
            setenv(variable.name, variable.value.systemString, 1)
        }
        _ = chdir("/")
        daemon.run()
    }

    /// False if they were set already.
    private static func setTunables() -> Bool {
        let present = System.environment("GLIBC_TUNABLES")
        guard present?.hasSuffix(tunables) != true else { return false }
        return setenv("GLIBC_TUNABLES", (present.map { $0 + ":" + tunables } ?? tunables).systemString, 1) == 0
    }

    private static func ownProgram() throws(Failure) -> String { try Files.resolve("/proc/self/exe") }
}

/// What a detached daemon tells the command that started it.
private struct StartReport: JSONObject {
    var warning: String?
    var failure: Failure?

    mutating func declare(to coder: inout ObjectCoder) {
        coder.memberIfPresent("warning", &warning)
        coder.memberIfPresent("error", &failure)
    }
}

import API
import Basics
import CSystem
import Glibc
import Vault

/// The program that `recv --exec` runs for each message.
struct Handler {
    enum Outcome {
        case succeeded
        /// What happened, as a sentence.
        case failed(String)
    }

    /// How long it has to end after it is told to.
    private static let grace = Duration.seconds(5)

    private let words: [String]
    private let home: Home

    /// A mistyped program is refused now, rather than when the first message comes.
    init(_ command: String, home: Home) throws(Failure) {
        guard let words = Subprocess.words(in: command), let program = words.first else {
            throw .usage(
                "--exec needs a command, with every quote closed", remedy: "write it like --exec './handle -v'")
        }
        guard Self.canRun(program) else {
            let isHere = Self.canRun("./" + program)
            throw Failure(
                .usage, .noProgram, "--exec: '\(program.excerpt)' is not a program that can be run",
                remedy: isHere
                    ? "write ./\(program) for the one in this directory"
                    : "check its path and 'chmod +x'; no shell is used, so ~ and $HOME are not expanded")
        }
        self.words = words
        self.home = home
    }

    private static func canRun(_ program: String) -> Bool {
        let folders = (System.environment("PATH") ?? "/bin:/usr/bin")
            .split(separator: ":", omittingEmptySubsequences: false)
        let paths = program.contains("/") ? [program] : folders.map { "\($0.isEmpty ? "." : $0)/\(program)" }
        return paths.contains { access($0.systemString, X_OK) == 0 && !Files.exists($0 + "/") }
    }

    /// Runs it to its end. A signal to stop is passed on to it, and at the deadline it gets SIGTERM.
    func run(on message: RPC.Message, signals: HeldSignals, until deadline: Instant?) -> Outcome {
        let child: pid_t
        do { child = try start(on: message) } catch { return .failed(error.cause) }
        let status = Self.wait(for: child, signals: signals, until: deadline)
        guard status != 0 else { return .succeeded }
        // Only the program is named, since its arguments may hold a token.
        return .failed("\(words[0]) \(Subprocess.describe(status: status))")
    }

    private func start(on message: RPC.Message) throws(Failure) -> pid_t {
        // With a pipe, the handler would take half a body for the whole if we were killed while writing it.
        let input = dyad_open_in_memory()
        guard input >= 0 else { throw .system("hold a message for \(words[0])") }
        defer { close(input) }
        try Descriptor(input, name: "the input of \(words[0])").write(message.body.bytes ?? [])
        lseek(input, 0, SEEK_SET)

        // So that a `dyad` which the handler runs has the same home.
        if home.isExplicit { setenv("DYAD_HOME", home.directory.systemString, 1) }
        let variables = Self.variables(of: message)
        for (name, value) in variables { setenv(name, value.systemString, 1) }
        defer { for name in variables.keys { unsetenv(name) } }
        return try Subprocess.spawn(words, input: input, output: STDOUT_FILENO, errors: STDERR_FILENO)
    }

    /// Each is set, if only to nothing, so that none is inherited from our own environment.
    private static func variables(of message: RPC.Message) -> [String: String] {
        func flag(_ isSet: Bool) -> String { isSet ? "1" : "" }
        let origin = message.origin
        return [
            "DYAD_CONTACT": message.contact, "DYAD_ID": message.id, "DYAD_TIME": String(message.time),
            "DYAD_SENT": origin.sent.map(String.init) ?? "", "DYAD_FROM": origin.label ?? "",
            "DYAD_LETTER": flag(origin.isLetter == true), "DYAD_SEND_KEY": flag(origin.isBySendKey),
            "DYAD_AFTER_GAP": flag(origin.isAfterGap), "DYAD_UNVERIFIED": flag(origin.isUnverified),
        ]
    }

    /// The child leads a process group, so signals reach whatever it has started too.
    private static func wait(for child: pid_t, signals: HeldSignals, until deadline: Instant?) -> Int32 {
        var status: Int32 = 0
        var limit = deadline
        var wasToldToEnd = false
        while waitpid(child, &status, WNOHANG) == 0 {
            let signal = signals.next(until: limit) ?? SIGTERM
            guard signal != SIGCHLD else { continue }
            kill(-child, wasToldToEnd ? SIGKILL : signal)
            wasToldToEnd = true
            limit = System.now + grace
        }
        return status
    }
}

import Basics
import CSystem
import Glibc

/// Lines that are typed or pasted at the terminal on standard input. The terminal is put back when this is released.
///
/// The kernel's own line editing drops, without a word, all of a line beyond 4,095 bytes. So it is switched off, and
/// `LineEditor` does that work.
final class TerminalInput {
    private static let kernelLineLimit = 4095
    /// Beyond what a message holds, so that each caller can apply its own limit.
    private static let lineLimit = 2 << 20
    /// A terminal hands over a paste in pieces that are closer together than this.
    private static let pasteGap = Duration.milliseconds(30)
    /// Longer, since nobody is typing on after a refusal, and a piece that is missed would be run by the shell.
    private static let discardGap = Duration.milliseconds(250)

    private var editor: LineEditor
    private var screen: Descriptor?
    private var isScreenStalled = false
    private var finished = Bytes()
    private var isAtEnd = false

    /// With echo, and by default with Ctrl-C ending the process as usual. Nil if standard input is no terminal, or is one
    /// that the user has set to pass on exact bytes.
    static func visible(keysSendSignals: Bool = true) throws(Failure) -> TerminalInput? {
        var settings = termios()
        guard tcgetattr(0, &settings) == 0, settings.c_lflag & tcflag_t(ICANON) != 0 else { return nil }
        let input = TerminalInput(settings: settings)
        try input.takeOverWithTypeAhead(keysSendSignals: keysSendSignals)
        if settings.c_lflag & tcflag_t(ECHO) != 0 {
            input.screen = [Descriptor.input, .error, .output].first {
                $0.isTerminal && fcntl($0.number, F_GETFL) & O_ACCMODE != O_RDONLY
            }
        }
        return input
    }

    /// Asks for a line without echo, and returns it with its line feed. A paste of several lines is taken whole.
    /// Ctrl-C and Ctrl-D fail as `declined`.
    static func askUnseen(_ prompt: String, until deadline: Instant?) throws(Failure) -> Bytes {
        var settings = termios()
        tcgetattr(0, &settings)
        let input = TerminalInput(settings: settings)
        defer {
            // What is left of a secret must not reach the shell.
            withExtendedLifetime(input) { _ = tcflush(0, TCIFLUSH) }
            Descriptor.error.say("")
        }
        guard dyad_typing_begin(false), dyad_typing_take_keys() else { throw .system("take over the terminal") }
        tcflush(0, TCIFLUSH)  // What was typed before the prompt was shown on the screen.
        try Descriptor.error.write(Bytes("\(prompt): ".utf8))
        var typed = try input.read(until: deadline)
        guard typed.last == 10 else { throw .declined }
        // The last line of a paste often has no line feed until Enter is pressed.
        while !input.isAtEnd, !input.editor.line.isEmpty || hasInput(within: pasteGap) {
            typed += try input.read(until: deadline)
            guard typed.count <= lineLimit else { throw input.tooLong() }
        }
        guard typed.last == 10 else { throw .declined }
        return typed
    }

    private init(settings: termios) { editor = LineEditor(settings: settings) }

    deinit { dyad_typing_end() }

    /// Whether `readAvailable` has something even if no more is typed.
    var hasBacklog: Bool { isAtEnd || !finished.isEmpty }

    /// Waits for at least one line. Empty at the end of input.
    func read(until deadline: Instant?) throws(Failure) -> Bytes {
        while true {
            guard hasBacklog || Descriptor.input.wait(for: POLLIN, until: deadline) else { throw .inputTimedOut }
            if let lines = try readAvailable() { return lines }
        }
    }

    /// For a caller that has polled standard input itself. Nil if no line is finished yet.
    func readAvailable() throws(Failure) -> Bytes? {
        if !hasBacklog { try take(Descriptor.input.read()) }
        return hasBacklog ? exchange(&finished, with: []) : nil
    }

    /// For a caller that reads and edits keys itself from now on.
    func takeTypeAhead() -> (bytes: Bytes, isAtEnd: Bool) { (exchange(&finished, with: []) + editor.line, isAtEnd) }

    /// For when input is refused, since the shell would run the rest of it as commands.
    func discardRestOfPaste() {
        while Self.hasInput(within: Self.discardGap) {
            guard let rest = try? Descriptor.input.read(), !rest.isEmpty else { return }
        }
    }

    private static func hasInput(within time: Duration) -> Bool {
        Descriptor.input.wait(for: POLLIN, until: System.now + time)
    }

    /// The kernel has already edited and echoed what came before. Its finished lines are read first, because it marks an
    /// end of file among them in a way that reads as a NUL once its editing is off.
    private func takeOverWithTypeAhead(keysSendSignals: Bool) throws(Failure) {
        guard dyad_typing_begin(keysSendSignals) else { throw .system("take over the terminal") }
        var wasCut = false
        while !isAtEnd, finished.count <= Self.lineLimit, Self.hasInput(within: .zero) {
            let line = try Descriptor.input.read()
            wasCut = wasCut || line.count >= Self.kernelLineLimit
            try take(line)
        }
        guard dyad_typing_take_keys() else { throw .system("take over the terminal") }
        if !isAtEnd, Self.hasInput(within: .zero) {
            let unfinished = try Descriptor.input.read()
            wasCut = wasCut || unfinished.count >= Self.kernelLineLimit
            try take(unfinished)
        }
        guard wasCut else { return }
        discardRestOfPaste()
        throw Failure(
            .usage, .lineCut, "a line came before dyad was ready, and the terminal cut it at 4,095 bytes",
            remedy: "run the command again, and paste once it has started")
    }

    /// No keys at all mean the end of input.
    private func take(_ keys: Bytes) throws(Failure) {
        let outcome = editor.take(keys)
        show(outcome.echo)
        guard !outcome.isInterrupted else { throw .declined }
        guard editor.line.count <= Self.lineLimit else { throw tooLong() }
        finished += outcome.finished
        isAtEnd = keys.isEmpty || outcome.isAtEnd
    }

    private func tooLong() -> Failure {
        discardRestOfPaste()
        return Failure(
            .usage, .lineTooLong, "what was pasted is over \(Self.lineLimit >> 20) MiB",
            remedy: "paste less, or give it in a file")
    }

    /// As in the kernel, echo that the screen does not take is dropped. A program that types without reading the
    /// screen would otherwise wait for us while we wait for it.
    func show(_ echo: Bytes) {
        guard let screen else { return }
        var rest = echo[...]
        while !rest.isEmpty {
            let patience = isScreenStalled ? Duration.zero : .milliseconds(500)
            isScreenStalled = !screen.wait(for: POLLOUT, until: System.now + patience)
            guard !isScreenStalled else { return }
            let flags = fcntl(screen.number, F_GETFL)
            _ = fcntl(screen.number, F_SETFL, flags | O_NONBLOCK)
            let count = rest.withUnsafeBytes { write(screen.number, $0.baseAddress, $0.count) }
            _ = fcntl(screen.number, F_SETFL, flags)
            guard count > 0 else { return }
            rest = rest.dropFirst(count)
        }
    }
}

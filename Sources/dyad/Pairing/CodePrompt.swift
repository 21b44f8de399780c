import API
import Basics
import Glibc
import Wire

/// Asks for a code at the terminal, and redraws it in place while it is edited.
///
/// It changes no mode of the screen, so putting the terminal back is all left to `TerminalInput`.
final class CodePrompt {
    /// A line break that something follows within this time is part of a paste.
    static let pasteGap = Duration.milliseconds(200)
    /// The same, once the text holds a good code, so that Enter answers at once.
    private static let briefGap = Duration.milliseconds(30)
    private static let margin = "> "

    private let terminal: TerminalInput
    private var keyboard = Keyboard()
    private var editor = CodeEditor()
    /// How many rows of the drawing are above the cursor, and how many below.
    private var drawn: (above: Int, below: Int)?

    /// Nil if the terminal cannot move its cursor, or its user has turned off echo or line editing.
    init?() throws(Failure) {
        var settings = termios()
        guard System.environment("TERM") != "dumb", tcgetattr(0, &settings) == 0,
            settings.c_lflag & tcflag_t(ECHO) != 0,
            let terminal = try TerminalInput.visible(keysSendSignals: false)
        else { return nil }
        self.terminal = terminal
    }

    func read(until deadline: Instant?) throws(Failure) -> GivenCode {
        defer { leaveDrawing() }
        let typeAhead = terminal.takeTypeAhead()
        var bytes = typeAhead.bytes
        var isAtEnd = typeAhead.isAtEnd
        do throws(Failure) {
            while true {
                if let code = try take(keyboard.keys(from: bytes)) { return code }
                if isAtEnd, let code = try editor.submit(isLast: true) { return code }
                if !hasInput(within: .zero) { draw() }
                guard Descriptor.input.wait(for: POLLIN, until: deadline) else { throw .inputTimedOut }
                bytes = try Descriptor.input.read()
                isAtEnd = bytes.isEmpty
            }
        } catch {
            if !isAtEnd { terminal.discardRestOfPaste() }
            throw error
        }
    }

    // MARK: Keys

    private func take(_ keys: [Key]) throws(Failure) -> GivenCode? {
        let columns = self.columns
        for (index, key) in keys.enumerated() {
            let isPasted = index < keys.count - 1
            switch key {
            case .enter where !isPasted, .newline where !isPasted:
                guard isPasteOver() else {
                    editor.press(.newline, columns: columns, isPasted: true)
                    continue
                }
                return try editor.submit(isLast: false)
            case .deleteOrQuit where editor.draft.after.isEmpty: return try editor.submit(isLast: true)
            case .quit:
                signalJob(SIGINT)
                throw .declined
            case .suspend: signalJob(SIGTSTP)
            case .redraw: leaveDrawing()
            default: editor.press(key, columns: columns, isPasted: isPasted)
            }
        }
        guard editor.draft.text.utf8.count <= PairingCode.pasteLimit else { throw PrintedCodeError.tooLong.failure }
        return nil
    }

    private func isPasteOver() -> Bool {
        if hasInput(within: Self.briefGap) { return false }
        let text = editor.draft.text + "\n"
        let isWhole = (try? GivenCode(findingIn: text))?.isWhole(in: text) == true
        return isWhole || !hasInput(within: Self.pasteGap - Self.briefGap)
    }

    private func hasInput(within time: Duration) -> Bool {
        Descriptor.input.wait(for: POLLIN, until: System.now + time)
    }

    /// As the terminal would have, but only once the cursor is below the drawing.
    private func signalJob(_ signal: Int32) {
        leaveDrawing()
        kill(0, signal)
    }

    // MARK: Drawing

    /// The last column stays empty, since terminals differ on where the cursor is after it.
    private var columns: Int { max(8, Terminal.size.columns - Self.margin.count - 1) }

    private func draw() {
        let columns = self.columns
        // The cursor cannot go back to a row that has scrolled off the screen.
        let height = max(2, Terminal.size.rows - 1)
        let notes = Array(editor.notes.flatMap { $0.wrapped(to: columns + Self.margin.count) }.prefix(height / 2))
        let input = editor.draft.layout(columns: columns, height: height - notes.count)
        let rows = notes + input.rows.enumerated().map { ($0 == 0 ? Self.margin : "  ") + $1 }
        let above = notes.count + input.row
        let below = max(0, rows.count - 1 - above)
        // Rows are erased one by one, since some terminals save a screen that is erased from its top.
        let picture = rows.map { "\u{1b}[K" + $0 }.joined(separator: "\r\n") + "\u{1b}[J"
        terminal.show(
            Bytes(
                ("\r" + Self.move(drawn?.above ?? 0, "A") + picture + "\r" + Self.move(below, "A")
                    + Self.move(Self.margin.count + input.column, "C")).utf8))
        drawn = (above, below)
    }

    /// Shows the text as it now is, and goes on below it.
    private func leaveDrawing() {
        draw()
        terminal.show(Bytes((Self.move(drawn?.below ?? 0, "B") + "\r\n").utf8))
        drawn = nil
    }

    private static func move(_ count: Int, _ direction: String) -> String {
        count > 0 ? "\u{1b}[\(count)\(direction)" : ""
    }
}

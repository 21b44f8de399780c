import Basics
import CSystem
import Glibc

/// The full screen, for as long as this lives.
final class Terminal {
    /// Readable when the size changes, or when the process is continued.
    let signals: Int32
    private var shown: [String] = []

    static var size: (columns: Int, rows: Int) {
        var (columns, rows): (Int32, Int32) = (0, 0)
        dyad_terminal_size(&columns, &rows)
        return (Int(columns), Int(rows))
    }

    init() throws(Failure) {
        var set = sigset_t()
        sigemptyset(&set)
        for signal in [SIGWINCH, SIGCONT] { sigaddset(&set, signal) }
        sigprocmask(SIG_BLOCK, &set, nil)
        signals = signalfd(-1, &set, Int32(SFD_NONBLOCK | SFD_CLOEXEC))
        guard signals >= 0, dyad_terminal_enter() else { throw .system("take over the terminal") }
    }

    deinit {
        dyad_terminal_leave()
        close(signals)
    }

    func takeSignal() {
        var details = signalfd_siginfo()
        if read(signals, &details, MemoryLayout<signalfd_siginfo>.size) > 0, details.ssi_signo == SIGCONT {
            dyad_terminal_enter()
        }
        forgetScreen()
    }

    func suspend() { _ = try? aside { raise(SIGTSTP) } }

    /// Gives the ordinary screen back meanwhile.
    func aside<Value>(_ body: () throws(Failure) -> Value) throws(Failure) -> Value {
        dyad_terminal_leave()
        defer {
            dyad_terminal_enter()
            forgetScreen()
        }
        return try body()
    }

    func forgetScreen() { shown = [] }

    /// Writes only the rows that changed.
    func show(_ rows: [String], cursor: (row: Int, column: Int)) throws(Failure) {
        var text = "\u{1b}[?25l"
        for (index, row) in rows.enumerated() where index >= shown.count || !shown[index].utf8.elementsEqual(row.utf8) {
            text += "\u{1b}[\(index + 1);1H\u{1b}[2K\(row)"
        }
        shown = rows
        try Descriptor.output.write(Bytes((text + "\u{1b}[\(cursor.row + 1);\(cursor.column + 1)H\u{1b}[?25h").utf8))
    }
}

/// With NO_COLOR only weight and reversal are used.
enum Style {
    case plain, faint, bar, selected, us, them, alarm

    func callAsFunction(_ text: String) -> String {
        let (shape, colour) =
            switch self {
            case .plain: ("", "")
            case .faint: ("2", "")
            case .bar: ("7", "")
            case .selected: ("1;7", "")
            case .us: ("1", ";36")
            case .them: ("1", ";32")
            case .alarm: ("1", ";31")
            }
        return shape.isEmpty || text.isEmpty ? text : "\u{1b}[\(shape)\(usesColour ? colour : "")m\(text)\u{1b}[m"
    }
}

import Basics
import Glibc
import Net

/// Tells the person that something is waiting, through notify-send or a command of their own.
final class Notifier {
    typealias News = (contact: String?, text: Bytes)

    /// Long enough for a reader that is already waiting to take the message, which then needs no notification.
    private static let delay = Duration.milliseconds(300)
    /// One command runs at a time, and is ended after this long. What comes meanwhile makes one more for each title.
    private static let commandLimit = Duration.seconds(10)
    private static let pause = Duration.seconds(1)

    private let loop: EventLoop
    /// The latest under each title, so that a message cannot take the place of an alarm or a request.
    private var waiting: [(title: String, start: () -> pid_t?)] = []
    private var isBusy = false

    init(loop: EventLoop) { self.loop = loop }

    /// `news` is asked when the time comes, and is nil if there is nothing to tell after all.
    func announce(
        _ title: String, command: String, showing: String, _ news: @escaping () -> News?,
        onFailure: @escaping (Failure) -> Void
    ) {
        guard command != "off" else { return }
        let start: () -> pid_t? = {
            do throws(Failure) {
                return try news().map { news throws(Failure) in try Self.start(command, title, showing: showing, news) }
            } catch {
                onFailure(error)
                return nil
            }
        }
        if let index = waiting.firstIndex(where: { $0.title == title }) {
            waiting[index].start = start
        } else {
            waiting.append((title, start))
        }
        if !exchange(&isBusy, with: true) { loop.after(Self.delay) { [self] in runNext() } }
    }

    func cancel() { waiting = [] }

    /// Splits at spaces, and honours quotes and backslashes as a shell does, but expands nothing. Nil for an open quote.
    static func words(in command: String) -> [String]? {
        var (words, word, quote, rest) = ([String](), String?.none, Character?.none, command[...])
        while var character = rest.popFirst() {
            if character == quote || (quote == nil && "'\"".contains(character)) {
                (quote, word) = (quote == nil ? character : nil, word ?? "")
            } else if quote == nil, character.isWhitespace {
                words += word.take().map { [$0] } ?? []
            } else {
                if character == "\\", quote != "'", let escaped = rest.popFirst() { character = escaped }
                word = (word ?? "") + [character]
            }
        }
        return quote == nil ? words + (word.map { [$0] } ?? []) : nil
    }

    private func runNext() {
        isBusy = !waiting.isEmpty
        guard isBusy else { return }
        guard let child = waiting.removeFirst().start() else { return runNext() }
        let giveUp = loop.now + Self.commandLimit
        func reap() {
            guard waitpid(child, nil, WNOHANG) == 0 else { return runNext() }
            if loop.now >= giveUp { kill(-child, SIGKILL) }
            loop.after(Self.pause, reap)
        }
        loop.after(Self.pause, reap)
    }

    /// A message's text goes only to standard input, since any user can read an argument list.
    private static func start(_ command: String, _ title: String, showing: String, _ news: News) throws(Failure)
        -> pid_t
    {
        var line = title + (showing == "nothing" ? "" : news.contact.map { " from \($0)" } ?? "")
        guard command != "on" else {
            // The summary is plain text, where a body would be markup.
            return try Subprocess.spawn(
                ["notify-send", "--app-name=dyad", "--", "dyad: " + line.visible()], package: "libnotify-bin")
        }
        if showing == "text" { line += ": " + String(decoding: news.text.prefix(500), as: UTF8.self) }
        let (reading, writing) = try Subprocess.pipe()
        defer { close(reading) }
        Descriptor(writing, name: "").say(line.visible())  // Far less than a pipe holds.
        close(writing)
        return try Subprocess.spawn(words(in: command) ?? [command], input: reading)
    }
}

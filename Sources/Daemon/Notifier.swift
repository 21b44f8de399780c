import API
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

    /// In bytes, of a message's text.
    private static let excerptLimit = 500

    private struct Notification {
        let title: String
        let command: String
        let showing: String
        let news: () -> News?
        let onFailure: (Failure) -> Void
    }

    /// The arrival of the newest message that was told of.
    var lastArrivalTold: UInt64 = 0
    private let loop: EventLoop
    /// The latest under each title, so that a message cannot take the place of an alarm or a request.
    private var waiting: [Notification] = []
    /// The one whose command is running, unless it was cancelled.
    private var running: Notification?
    private var isBusy = false

    init(loop: EventLoop) { self.loop = loop }

    /// `news` is asked when the time comes, and is nil if there is nothing to tell after all.
    func announce(
        _ title: String, command: String, showing: String, _ news: @escaping () -> News?,
        onFailure: @escaping (Failure) -> Void
    ) {
        guard command != "off" else { return }
        let notification = Notification(
            title: title, command: command, showing: showing, news: news, onFailure: onFailure)
        if let index = waiting.firstIndex(where: { $0.title == title }) {
            waiting[index] = notification
        } else {
            waiting.append(notification)
        }
        guard !isBusy else { return }
        isBusy = true
        loop.after(Self.delay) { [self] in runNext() }
    }

    /// A command that is running may finish, but its failure is not told, since another vault may be open by then.
    func cancel() {
        waiting = []
        running = nil
        lastArrivalTold = 0
    }

    private func runNext() {
        isBusy = !waiting.isEmpty
        guard isBusy else { return }
        let next = waiting.removeFirst()
        guard let news = next.news() else { return runNext() }
        do {
            let child = try Self.start(next.command, next.title, showing: next.showing, news)
            running = next
            watch(child, until: loop.now + Self.commandLimit)
        } catch {
            next.onFailure(error)
            runNext()
        }
    }

    private func watch(_ child: pid_t, until limit: Instant) {
        loop.after(Self.pause) { [self] in
            var status: Int32 = 0
            let ended = waitpid(child, &status, WNOHANG)
            guard ended != 0 else {
                if loop.now >= limit {
                    kill(-child, SIGKILL)
                    reportThatCommand("did not finish in \(Quantities.describe(Self.commandLimit)), and was ended")
                }
                return watch(child, until: limit)
            }
            if status != 0 { reportThatCommand(Subprocess.describe(status: status)) }
            running = nil
            runNext()
        }
    }

    /// Once for each run. It names only the program, since the arguments may hold a token.
    private func reportThatCommand(_ outcome: String) {
        let failed = running.take()
        guard let failed else { return }
        let isDesktop = failed.command == "on"
        let program = isDesktop ? "notify-send" : Subprocess.words(in: failed.command)?.first ?? ""
        failed.onFailure(
            Failure(
                .failed, .notifyFailed, "a notification was not shown: \(program) \(outcome)",
                remedy: isDesktop
                    ? "start the daemon from within the desktop session, where notify-send works"
                    : "try the command of 'dyad config get notify' at a shell"))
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
        if showing == "text" { line += ": " + excerpt(of: news.text) }
        let (reading, writing) = try Subprocess.pipe()
        defer { close(reading) }
        Descriptor(writing, name: "").say(line.visible())  // Far less than a pipe holds.
        close(writing)
        return try Subprocess.spawn(Subprocess.words(in: command) ?? [command], input: reading)
    }

    private static func excerpt(of text: Bytes) -> String {
        guard text.count > excerptLimit else { return String(showing: text) }
        // It is cut before a code point's first byte, and not among its others.
        let end = (excerptLimit - 3...excerptLimit).last { text[$0] & 0xc0 != 0x80 } ?? excerptLimit
        return String(showing: Bytes(text[..<end])) + "…"
    }
}

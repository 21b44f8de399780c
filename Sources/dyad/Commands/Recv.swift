import Basics
import Control
import Glibc

extension Command {
    static let recv = Command(
        "recv", "[NAME]", "take unread messages, oldest first",
        details: """
            Each is one line, NAME: TEXT, with control characters made visible. A message counts as read once it is written
            out. Without --count or --follow it does not wait.
            """,
        options: [
            Option("count", "N", help: "wait for N messages, and take no more"),
            Option("follow", help: "keep waiting for more"),
            Option("peek", help: "leave them unread until 'dyad ack ID'"),
            Option("raw", help: "write one message's exact bytes"),
        ]
    ) { run throws(Failure) in try Receiver(run).receive() }
}

private final class Receiver {
    private let run: Invocation
    private let wanted: Int?
    private let (peeks, isRaw, waits): (Bool, Bool, Bool)
    private var taken = 0

    init(_ run: Invocation) throws(Failure) {
        let count = try run.arguments.integer("count", in: 0...1_000_000_000)
        (self.run, peeks, isRaw) = (run, run.arguments.has("peek"), run.arguments.has("raw"))
        waits = count != nil || run.arguments.has("follow")
        wanted = isRaw ? 1 : count
        guard !isRaw || (count ?? 1 == 1 && !run.arguments.has("follow") && !run.isJSON) else {
            throw .usage(
                "--raw writes one message and nothing else",
                remedy: "use it alone or with --count 1; for several, use --json")
        }
    }

    func receive() throws(Failure) {
        do throws(Failure) {
            while taken < wanted ?? .max {
                let messages = try fetch()
                guard !messages.isEmpty else { return }
                try deliver(messages)
            }
        } catch  where error.status == .timedOut && wanted != nil {
            throw Failure(
                .timedOut, "timeout", "only \(taken) of \(wanted ?? 0) messages came in time", remedy: error.remedy)
        }
    }

    private func fetch() throws(Failure) -> [JSON] {
        let daemon = try run.daemon()
        guard taken == 0 || run.hasTimeLeft else { throw .timedOut }
        try daemon.start(
            "recv",
            [
                "contact": JSON(run.operand(0)), "limit": JSON(wanted.map { $0 - taken }), "wait": JSON(waits),
                "peek": JSON(peeks),
            ])
        while true {
            if let result = try daemon.result() { return result["messages"].elements }
            // If whoever reads our output has gone, there is no point in waiting for a message.
            var watched = [
                pollfd(fd: daemon.socket, events: Int16(POLLIN), revents: 0), pollfd(fd: 1, events: 0, revents: 0),
            ]
            guard Descriptor.poll(&watched, until: run.deadline) else { throw .timedOut }
            guard watched[1].revents == 0 else { throw .system("write to standard output", code: EPIPE) }
            try daemon.receive()
        }
    }

    /// Writes in pieces that a pipe takes whole, so that a stalled output can hand the rest back to other readers.
    private func deliver(_ messages: [JSON]) throws(Failure) {
        var (written, rest) = (0, try messages.map(render)[...])
        var problem: Failure?
        while !rest.isEmpty, problem == nil,
            Descriptor.output.wait(for: POLLOUT, until: peeks ? run.deadline : System.now + .milliseconds(200))
        {
            var (piece, count) = (Bytes(), 0)
            while let next = rest.first, count == 0 || piece.count + next.count <= PIPE_BUF {
                piece += next
                count += 1
                rest.removeFirst()
            }
            do {
                try Descriptor.output.write(piece)
                written += count
            } catch { problem = error }
        }
        taken += written
        if !peeks {
            // What was written must be acknowledged even if time has run out.
            let deadline = exchange(&run.deadline, with: nil)
            defer { run.deadline = deadline }
            try run.call("ack", ["ids": JSON(messages.prefix(written).map { $0["id"] })])
            if written < messages.count { try run.call("release") }
        }
        if let problem { throw problem }
        guard rest.isEmpty || Descriptor.output.wait(for: POLLOUT, until: run.deadline) else { throw .timedOut }
    }

    private func render(_ message: JSON) throws(Failure) -> Bytes {
        guard isRaw else { return run.line(message) { (peeks ? "[\($0["id"].text)] " : "") + Self.text(of: $0) } }
        let body = message.body ?? []
        let isHarmless = {
            String(validating: body, as: UTF8.self)?.unicodeScalars.allSatisfy {
                !$0.controlsTerminals || $0 == "\n" || $0 == "\t"
            }
        }
        guard !Descriptor.output.isTerminal || isHarmless() == true else {
            throw .usage(
                "that message could control the terminal, so it stays unread", remedy: "send --raw to a file or a pipe")
        }
        return body
    }

    static func text(of message: JSON) -> String { "\(message["contact"].text): \(message.readableBody)" }
}

extension JSON {
    var readableBody: String { self["text"].string ?? String(decoding: body ?? [], as: UTF8.self) }
}

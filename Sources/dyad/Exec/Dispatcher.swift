import API
import Basics
import Glibc

/// `recv --exec`: gives the handler one message at a time, and each contact's in order.
final class Dispatcher {
    /// What became of a contact's last message, while that may still come again.
    private enum Unfinished {
        case failed(id: String, pause: Duration, retry: Instant)
        /// The daemon that gave it to us ended before it was acknowledged.
        case handled(id: String)
    }

    private static let firstPause = Duration.seconds(1)
    private static let longestPause = Duration.minutes(1)
    /// How long a signal to stop may be put off for an acknowledgement.
    private static let lastCallLimit = Duration.seconds(5)

    private let run: Invocation
    private let handler: Handler
    private let wanted: Int?
    private let waits: Bool
    private var handledCount = 0
    /// By contact.
    private var unfinished: [String: Unfinished] = [:]

    init(_ run: Invocation, handler: Handler, count: Int?) throws(Failure) {
        if let other = ["peek", "raw", "time"].first(where: run.flag) {
            throw .usage("--exec gives messages to a program, so --\(other) does not apply", remedy: "leave one out")
        }
        self.run = run
        self.handler = handler
        wanted = count
        waits = count != nil || run.flag("follow")
    }

    func dispatch() throws(Failure) {
        do throws(Failure) {
            while handledCount < wanted ?? .max, let message = try fetch() {
                guard try take(message) else { break }
            }
        } catch  where error.kind == .moving && handledCount > 0 && !waits {
            // A move was waiting for these very messages to be read, and has now gone on.
        } catch  where error.status == .timedOut && wanted != nil {
            throw Failure(
                .timedOut, .timeout, "only \(handledCount) of \(wanted ?? 0) messages were handled in time",
                remedy: error.remedy)
        }
        let hasFailed = unfinished.values.contains { if case .failed = $0 { true } else { false } }
        guard waits || !hasFailed else {
            throw Failure(
                .failed, .handlerFailed, "the handler failed, so some messages stay unread",
                remedy: "run this again, or add --follow to keep trying")
        }
    }

    private func fetch() throws(Failure) -> RPC.Message? {
        guard run.hasTimeLeft else { throw .timedOut }
        let request = RPC.Receive(
            contact: run.operand(0), limit: 1, wait: waits, settleMilliseconds: run.settleMilliseconds)
        return try run.messages(in: call(request).decoded).first?.decoded
    }

    /// False if there is no point in going on.
    private func take(_ message: RPC.Message) throws(Failure) -> Bool {
        var pause = Self.firstPause
        switch unfinished[message.contact] {
        case .handled(message.id):
            try acknowledge(message)
            return true
        case .failed(message.id, let last, let retry):
            // It comes early only from a daemon that has restarted, or is too old to know of pauses.
            guard waits else { return false }
            var nothing: [pollfd] = []
            _ = Descriptor.poll(&nothing, until: min(retry, run.deadline ?? retry))
            guard run.hasTimeLeft else { throw .timedOut }
            pause = min(last * 2, Self.longestPause)
        default: break
        }
        try handle(message, pauseOnFailure: pause)
        return true
    }

    private func handle(_ message: RPC.Message, pauseOnFailure pause: Duration) throws(Failure) {
        let signals = try HeldSignals()
        switch handler.run(on: message, signals: signals, until: run.deadline) {
        case .succeeded:
            handledCount += 1
            unfinished[message.contact] = nil
            let isAcknowledged = acknowledgeAtOnce(message)
            signals.release()
            if !isAcknowledged { try acknowledge(message) }
        case .failed(let outcome):
            signals.release()
            guard run.hasTimeLeft else { throw .timedOut }
            try putBack(message, for: pause, because: outcome)
        }
    }

    /// Even if time has run out, or we were told to stop.
    private func acknowledgeAtOnce(_ message: RPC.Message) -> Bool {
        let deadline = run.deadline
        run.setDeadline(System.now + Self.lastCallLimit)
        defer { run.setDeadline(deadline) }
        return (try? run.call(RPC.Acknowledge(ids: [message.id]))) != nil
    }

    private func acknowledge(_ message: RPC.Message) throws(Failure) {
        let isRead = try call(RPC.Acknowledge(ids: [message.id])).readCount > 0
        unfinished[message.contact] = isRead ? nil : .handled(id: message.id)
    }

    private func putBack(_ message: RPC.Message, for pause: Duration, because outcome: String) throws(Failure) {
        unfinished[message.contact] = .failed(id: message.id, pause: pause, retry: System.now + pause)
        let plan = waits ? "is tried again in \(Quantities.describe(pause))" : "stays unread"
        run.warn("\(outcome); the message from \(message.contact) \(plan) ('dyad ack \(message.id)' skips it)")
        // A run that does not wait passes that contact over to its end.
        try call(RPC.Release(pauseMilliseconds: Int((waits ? pause : .days(365)).milliseconds)))
    }

    @discardableResult
    private func call<M: SocketMethod>(_ method: M) throws(Failure) -> Coded<M.Result> {
        try waits ? run.callPatiently(method) : run.call(method)
    }
}

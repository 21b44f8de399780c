import Basics
import Wire

/// One request to a relay, whose outcome the device is told. Letters need that, since nobody is there to repeat them.
package struct Errand {
    package typealias ID = UInt64

    package enum Task {
        /// The driver may wait less. It hands over each blob with `receive(_:for:)`, and only then finishes the errand.
        case fetch(wait: Duration)
        /// As one batch.
        case post([Bytes])
    }

    package enum Outcome {
        /// With the Unix time that the answer bore.
        case answered(relayTime: Int64?)
        case failed(Failure)
    }

    package let id: ID
    package let mailbox: Mailbox
    package let task: Task
    /// False if nobody waits for it, so that other connections may be made first.
    package let isUrgent: Bool
}

/// The errands that are under way, and who waits for each.
struct OpenErrands {
    struct Caller {
        let party: any Party
        var receive: (Bytes) -> Void = { _ in }
        let finish: (Errand.Outcome) -> Void
    }

    private(set) var callers: [Errand.ID: Caller] = [:]
    private var lastID: Errand.ID = 0

    mutating func add(_ caller: Caller) -> Errand.ID {
        lastID += 1
        callers[lastID] = caller
        return lastID
    }

    mutating func remove(_ id: Errand.ID) -> Caller? { callers.removeValue(forKey: id) }
}

extension Context {
    func run(_ task: Errand.Task, on mailbox: Mailbox, isUrgent: Bool, for caller: OpenErrands.Caller) -> Errand.ID {
        let id = errands.add(caller)
        effects.append(.run(Errand(id: id, mailbox: mailbox, task: task, isUrgent: isUrgent)))
        return id
    }

    /// Its caller hears no more of it.
    func cancel(errand id: Errand.ID) {
        let caller = errands.remove(id)
        if caller != nil { effects.append(.cancel(id)) }
    }
}

extension Device {
    package func receive(_ blob: Bytes, for errand: Errand.ID) { context.errands.callers[errand]?.receive(blob) }

    package func finish(errand: Errand.ID, _ outcome: Errand.Outcome) {
        let caller = context.errands.remove(errand)
        guard let caller else { return }
        if case .answered(let time?) = outcome { context.provenTime.noteRelay(unixTime: time, at: now.instant) }
        caller.finish(outcome)
        context.schedule(caller.party)
    }

    /// For a driver that has dropped them all.
    func failErrands() {
        let failure = Failure(
            .failed, .relayUnreachable, "the connection to the relay was closed", remedy: "it is tried again by itself")
        for id in context.errands.callers.keys.sorted() { finish(errand: id, .failed(failure)) }
    }
}

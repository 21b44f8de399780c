import Basics
import Pair
import Wire

/// A broken promise.
package struct Violation: Error, CustomStringConvertible {
    package let description: String
    package init(_ description: String) { self.description = description }
}

/// An outside record of what was sent, read and put on the wire, which the devices must never contradict.
final class Ledger {
    private struct Sent {
        let id: MessageID
        let body: Bytes
        unowned let sender: SimulatedNode
        let run: Int
        let time: Instant
        var wasCancelled = false
        /// The receiver's run in which it was last read.
        var readInRun: Int?
    }

    private var sent: [Sent] = []
    private var places: [MessageID: Int] = [:]
    /// For each run of the sender, the receiver's run and the last number that it read.
    private var lastRead: [RunID: (run: Int, number: UInt64)] = [:]
    private var salts: Set<ArraySlice<UInt8>> = []
    /// The tag of the one message that each ratchet key has sealed.
    private var sealed: [ArraySlice<UInt8>: ArraySlice<UInt8>] = [:]
    private(set) var violation: Violation?
    private(set) var cost = 0

    var count: Int { sent.count }

    func fail(_ what: String) { violation = violation ?? Violation(what) }

    func sent(_ id: MessageID, _ body: Bytes, by node: SimulatedNode) {
        if places.updateValue(sent.count, forKey: id) != nil { fail("id reused: \(id)") }
        sent.append(Sent(id: id, body: body, sender: node, run: node.run, time: node.moment.instant))
        cost += body.count + Limits.pieceCost * (2 + body.count / Packet.Piece.sizeLimit)
    }

    func cancelled(_ id: MessageID) { places[id].map { sent[$0].wasCancelled = true } }

    func read(_ message: Message, by node: SimulatedNode) {
        let id = message.id
        guard let place = places[id], sent[place].body == message.body else {
            return fail("content: \(id) was never sent like that")
        }
        if let last = lastRead[id.run], last.run == node.run, last.number >= id.number {
            fail(
                last.number == id.number || sent[place].readInRun == node.run
                    ? "once-only: \(id) was shown twice" : "order: \(id) came late")
        }
        // A letter outlasts its receipt, and `LetterScenario` checks when a restart may bring one back.
        if sent[place].sender.states[id] == .read, message.letter == nil || sent[place].readInRun == node.run {
            fail("once-only: \(id) was shown after its sender let go")
        }
        if message.letter?.isAfterGap == true, node.moment.instant - sent[place].time < .days(5) {
            fail("order: \(id) did not wait for its predecessor")
        }
        for earlier in sent[..<place]
        where earlier.id.run == id.run && earlier.readInRun == nil && !mayFail(earlier, at: node.moment.instant) {
            fail("order: \(id) was shown before \(earlier.id)")
        }
        sent[place].readInRun = node.run
        lastRead[id.run] = (node.run, id.number)
    }

    func noticed(_ notice: Notice, at now: Instant) {
        switch notice {
        case .security(let event, _): fail("false alarm: \(event.rawValue)")
        case .state(let id, .read, _) where places[id].map({ sent[$0].readInRun == nil }) ?? true:
            fail("receipt: \(id) is reported read, and was not")
        case .state(let id, .failed, _) where places[id].map({ !mayFail(sent[$0], at: now) }) ?? true:
            fail("loss: \(id) failed for no reason")
        default: break
        }
    }

    func posted(_ transit: World.Transit) {
        if !salts.insert(transit.blob.prefix(16)).inserted { fail("key reuse: an envelope's salt") }
        guard let envelope = transit.node.envelope(transit), envelope.kind == .ratchet else { return }
        // The session, the ratchet key and the counters name the message key. Copies for other relays are the same bytes.
        let (key, tag) = (Bytes(envelope.payload.prefix(48))[...], Bytes(envelope.payload.suffix(16))[...])
        if sealed.updateValue(tag, forKey: key) ?? tag != tag { fail("key reuse: a ratchet message key") }
    }

    /// Messages whose sender still runs and does not know their end.
    var unsettled: [MessageID] {
        sent.filter { message in
            guard message.sender.run == message.run, message.sender.device != nil else { return false }
            if case .failed = message.sender.states[message.id] { return false }
            return message.sender.states[message.id] != .read
        }.map(\.id)
    }

    private func mayFail(_ message: Sent, at now: Instant) -> Bool {
        message.wasCancelled || now - message.time >= Limits.unreadLife
    }
}

import Basics
import Control
import Conversation
import Primitives
import Vault

/// Which vault is open, and how far.
extension Daemon {
    /// What works while the vault is locked. Sending is among them, as it gives nothing away.
    private static let openToAll: Set = ["hello", "status", "stop", "lock", "unlock", "vault.recover"]

    var isLocked: Bool { vault?.isLocked ?? true }

    /// Refuses what the lock forbids, and otherwise notes that someone is there.
    func admit(_ call: Call) throws(Failure) {
        if Self.openToAll.contains(call.method) { return }
        guard !isLocked else {
            // An unknown name must not be answered with the names that are known.
            guard call.method == "send", (try? device.contact(named: call.params["contact"].text)) != nil else {
                throw .locked
            }
            return
        }
        // A new command is a person, and so is typing in a chat. A reader that is fed by a peer is not.
        let isFirst = !exchange(&call.client.hasCalled, with: true)
        if isFirst != (call.method == "send"), isFirst || call.client.watchesChanges { startIdleTimer() }
    }

    func startIdleTimer() {
        idleTimer.take()?.cancel()
        guard locksWhenIdle, vault?.profile.hasCode == true,
            let limit = try? Quantities.duration(value(of: .idleLock), for: "")
        else { return }
        idleTimer = loop.after(limit) { [self] in lockReading() }
    }

    func lock(_ call: Call) throws(Failure) -> JSON {
        guard vault?.profile.hasCode != false else {
            throw Failure(
                .usage, "no-code", "this vault has no code, so it cannot be locked",
                remedy: "set one with 'dyad vault code'")
        }
        let isTotal = try call.flag("all")
        if isTotal, try !call.flag("force") { try checkNothingIsLost(by: "locking everything") }
        lockReading()
        if isTotal { try open(nil) }
        return ["event": "locked", "all": JSON(vault == nil)]
    }

    /// Another vault's code changes to that vault, with the same answer, whatever that costs the open one.
    package func unlock(with code: Code) throws(Failure) {
        let opened = try gate.signIn(code, at: System.unixTime)
        if let vault, vault.isSame(as: opened) { vault.unlock(from: opened) } else { try open(opened) }
        startIdleTimer()
        func erase() { if vault?.erase() == true { loop.soon(erase) } }
        // After the answer has gone out, so that its timing shows nothing.
        loop.after(.milliseconds(20), erase)
    }

    /// Drops every session, message and event of the vault that was open, and starts the next one's.
    func open(_ next: Vault?) throws(Failure) {
        let device = try Self.device(for: next)
        dismissClients(Failure(.locked, "locked", "the vault was closed", remedy: "run the command again"), all: true)
        transport.closeAll()
        (vault, events, waiters, transfers, storeProblem) = (next, EventLog(), Waiters(), Transfers(), nil)
        replace(device)
        applySettings()
    }

    /// With no vault open, an empty device stands in.
    static func device(for vault: Vault?) throws(Failure) -> Device {
        let pairings = try vault?.pairings(Pairings.init) ?? Pairings(entropy: SystemEntropy())
        return Device(pairings, canRunHybrid: MLKEM.isAvailable, entropy: SystemEntropy(), now: moment) {
            pairings throws(Failure) in
            guard let vault else { throw .locked }
            try vault.save(pairings: pairings.encoded)
        }
    }

    private func lockReading() {
        while vault?.erase() == true {}
        vault?.lock()
        idleTimer.take()?.cancel()
        dismissClients(.locked, all: false)
    }

    private func dismissClients(_ failure: Failure, all: Bool) {
        var calls = waiters.readers + transfers.requests.map(\.call)
        if all {
            calls +=
                waiters.joins.map(\.call) + waiters.pings.values.map(\.call) + transfers.outgoing.map(\.call)
                + transfers.incoming.map(\.request.call)
        }
        for call in calls { call.fail(failure) }
        (waiters.readers, transfers.requests) = ([], [])
        noteChange()
        let waiting = all ? Array(waiters.invitations.values) + waiters.senders.values.map(\.client) : []
        for client in listener.clients.values where client.followsEvents || waiting.contains(where: { $0 === client }) {
            client.dismiss(failure)
        }
    }
}

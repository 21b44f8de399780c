import API
import Basics
import Net
import Pair
import Wire

/// Turning what the device reports into answers, notifications and events.
extension Daemon {
    func serve(_ notice: Notice) {
        switch notice {
        case .paired(let contact):
            finishPairing(contact.name, .success(RPC.Paired(contact)))
            addEvent(
                .paired, contact: contact.name, "paired with \(contact.name)",
                more: ["suite": RPC.Suite(contact.suite).json])
        case .pairingFailed(let name, let reason):
            finishPairing(name, .failure(reason.failure))
            addEvent(
                .pairingFailed, kind: .init(reason.failure.kind), contact: name, "\(name): \(reason.failure.cause)")
        case .security(let event, let name):
            let sas = event == .newDevice ? (try? view.contact(named: name))?.sas.description : nil
            addEvent(
                .security, kind: .init(event), contact: name, event.explanation(name, sas: sas),
                more: sas.map { ["sas": JSON($0)] } ?? [:])
        case .connected(let id):
            addEvent(.connected, contact: name(id), "connected to \(name(id))")
        case .removed: serveReaders()
        case .record: break  // The node has given it to its service.
        case .arrived(let id):
            serveReaders()
            announce("New message") { [self] in newMessage(from: id) }
        case .state(let id, let state, let contact): report(id, state, contact)
        case .left(let id, _): tellSenderOfLetter(id)
        case .cannotLeave(let id, let obstacle, let contact):
            tellSender(of: id, cannotLeave: obstacle.failure(for: name(contact)))
        case .terms(let id, let term, let change):
            guard let contact = view.contact(id) else { return }
            addEvent(
                term == .lifetime ? .lifetime : .relays, kind: .init(change), contact: contact.name,
                contact.describe(change, of: term))
        case .pong(let id, let ping):
            guard let (call, sent) = openVault.waiters.pings[ping] else { return }
            openVault.waiters.pings[ping] = nil
            call.succeed(RPC.Ping.Result(contact: name(id), milliseconds: (loop.now - sent).milliseconds))
        case .cannotStore(let failure):
            if openVault.storeProblem.map({ loop.now - $0.at > .minutes(1) }) ?? true {
                addEvent(.warning, kind: .init(failure.kind), failure.cause)
            }
            openVault.storeProblem = (failure, loop.now)
        }
    }

    func relayChanged(_ relay: RelayAddress, _ change: RelayHealth.Change) {
        let more: JSON = ["relay": JSON(relay.location)]
        switch change {
        case .problem(nil):
            addEvent(.relay, kind: .relayIsUp, "the relay \(relay.location) answers again", more: more)
            loop.soon { [self] in transport.relayIsBack(relay) }
        case .problem(let failure?):
            addEvent(
                failure.kind == .wrongPin ? .security : .relay, kind: .init(failure.kind), failure.cause, more: more)
        case .skew(let skew):
            addEvent(.warning, kind: .init(.clockSkew), Self.describe(skew: skew, against: relay), more: more)
        case .contested:
            addEvent(.warning, kind: .init(.queueContested), Self.describe(contestOn: relay), more: more)
        }
    }

    func addEvent(
        _ name: DaemonEvent.Name, kind: DaemonEvent.Kind? = nil, contact: String? = nil, _ message: String,
        more: JSON = [:]
    ) {
        let event = DaemonEvent(
            name, kind: kind, contact: contact, time: clock.unixTime, message: message, details: more)
        openVault.events.add(event)
        if name == .security { storeAlarms() }
        noteChange()
        if let title = event.notificationTitle { announce(title) { (contact, Bytes(message.utf8)) } }
        for client in listener.clients.values where client.followsEvents { client.notify(event) }
        if name == .security { openVault.shortCodes.tellInviter(of: event) }
    }

    /// Brings the stored security events in line with those that are unseen, and keeps trying if the disk refuses.
    func storeAlarms() {
        let unseen = openVault.events.kept.map(\.json.line)
        guard vault != nil, unseen != view.pairings.unseenAlarms else { return }
        do { try deviceToChange().store(unseenAlarms: unseen) } catch {
            serve(.cannotStore(error))
            guard openVault.alarmRetry == nil else { return }
            openVault.alarmRetry = loop.after(.seconds(5)) { [self] in
                openVault.alarmRetry = nil
                storeAlarms()
            }
        }
    }

    func clientLeft(_ client: Client) {
        for (name, inviter) in openVault.waiters.invitations where inviter === client {
            openVault.waiters.invitations[name] = nil
            do { try worded(deviceToChange().revoke(name)) } catch { serve(.cannotStore(error)) }
        }
        let abandoned = openVault.waiters.joins.filter { $0.call.client === client }.map(\.name)
        openVault.waiters.joins.removeAll { $0.call.client === client }
        for name in abandoned where !openVault.waiters.joins.contains(where: { $0.name == name }) {
            deviceToChange().abandonJoin(name)
        }
        openVault.waiters.pings = openVault.waiters.pings.filter { $0.value.call.isOpen }
        serveReaders()
        for adapter in openVault.adapters { adapter.clientLeft() }
    }

    func noteChange() {
        for client in listener.clients.values where client.watchesChanges {
            client.watchesChanges = false
            client.notify(RPC.Changed())
        }
    }

    private func announce(_ title: String, _ news: @escaping () -> Notifier.News?) {
        notifier.announce(
            title, command: value(of: .notify), showing: isLocked ? "nothing" : value(of: .notifyShow), news
        ) {
            [self] in
            addEvent(.warning, kind: .init(.notifyFailed), "\($0.cause); \($0.remedy)")
        }
    }

    func name(_ id: Contact.ID) -> String {
        view.contact(id)?.name ?? view.sendKeyStatus(of: id)?.name ?? "a removed contact"
    }

    private func finishPairing(_ name: String, _ outcome: Result<RPC.Paired, Failure>) {
        let calls = openVault.waiters.joins.filter { $0.name == name }.map(\.call)
        openVault.waiters.joins.removeAll { $0.name == name }
        let inviter = openVault.waiters.invitations.removeValue(forKey: name)
        switch outcome {
        case .success(let paired):
            for call in calls { call.succeed(paired) }
            inviter?.notify(RPC.PairingOutcome.paired(Coded(paired)))
        case .failure(let failure):
            for call in calls { call.fail(failure) }
            inviter?.notify(RPC.PairingOutcome.failed(failure))
        }
    }

    private func report(_ id: MessageID, _ state: MessageState, _ contact: Contact.ID) {
        if case .failed(let reason) = state {
            let more: JSON = ["id": JSON(id.description)]
            let explanation = RPC.FailureReason(name: reason.rawValue).explanation
            addEvent(
                .failed, kind: .init(reason), contact: name(contact),
                "message \(id) to \(name(contact)) \(explanation)", more: more)
        }
        tellSender(of: id, state)
    }
}

extension DaemonEvent {
    /// Nil unless the event is worth a desktop notification.
    fileprivate var notificationTitle: String? {
        switch (name, kind) {
        case (.security, _): "Security event"
        case (.safe, .safeRequested): "Safe request"
        case (.file, .fileOffered): "File offered"
        default: nil
        }
    }
}

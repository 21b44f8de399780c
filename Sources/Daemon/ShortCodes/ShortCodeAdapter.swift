import API
import Basics
import Net
import Pair
import Services
import Wire

/// Connects the channels of short codes to relays and the local network. The inviter's and the joiner's steps are in
/// files of their own.
final class ShortCodeAdapter: ServiceAdapter {
    unowned let daemon: Daemon
    let service: ShortCodeService
    /// The calls whose words are being tried at a relay, by the queues that are swept for them.
    var drawings: [(call: Call, queues: VerifiedQueues)] = []
    var offers: [UInt16: OfferedCode] = [:]
    var requests: [ShortCodeService.RequestID: RequestedCode] = [:]
    private var lines: [ShortCodeService.User: ShortLine] = [:]
    private var localChannels: [ShortCodeService.User: ShortChannel] = [:]

    init(_ loaded: LoadedVault, daemon: Daemon) {
        self.daemon = daemon
        service = ShortCodeService(loaded.device, tries: daemon.shortCodeTries)
        // The words of a stored invitation went with the run that drew them, so nobody could come to use it.
        for device in [loaded.device, loaded.move.link].compactMap(\.self) {
            for invitation in device.pairings.invitations where invitation.isShort {
                device.giveUp(invitation.pairingCode, because: .revoked)
            }
        }
    }

    func serve(_ event: ShortCodeService.Event) {
        switch event {
        case .post(let blob, let channel, let user):
            if channel == localChannels[user] {
                daemon.local.post(blob, to: channel.mailbox(to: user.role.other, on: .local))
            } else if !channel.isLocal {
                lines[user]?.post(blob)
            }
        case .expired(let nameplate): endOffer(nameplate)
        case .finished(let id, let outcome): finishRequest(id, outcome)
        }
    }

    func clientLeft() {
        for drawing in drawings where !drawing.call.isOpen { drawing.queues.close() }
        drawings.removeAll { !$0.call.isOpen }
        for (id, request) in requests where !request.call.isOpen { endRequest(id) }
    }

    /// Ends every connection, and fails every call. It writes nothing, since the vault may be about to be erased.
    func close(because failure: Failure) {
        let calls = drawings.map(\.call) + requests.values.map(\.call)
        for drawing in exchange(&drawings, with: []) { drawing.queues.close() }
        for id in requests.keys { endRequest(id) }
        for nameplate in offers.keys { endOffer(nameplate) }
        for call in calls { call.fail(failure) }
        daemon.local.flush()
    }

    // MARK: Channels

    /// The authorities of the channels that an end has.
    func authorities(with relay: RelayAddress?) -> [String] {
        [relay?.authority, daemon.isOn(.lan) ? RelayAddress.local.authority : nil].compactMap(\.self)
    }

    /// `onEvent` hears of each event after the service has.
    @discardableResult
    func connect(
        _ user: ShortCodeService.User, to channel: ShortChannel, through queues: any ShortQueues,
        onEvent: @escaping (ShortLine.Event) -> Void
    ) -> ShortLine {
        let line = ShortLine(queues, transport: daemon.transport) { [unowned self] event in
            if case .received(let blob) = event { serviceToChange().receive(blob, on: channel, for: user) }
            onEvent(event)
        }
        lines[user] = line
        return line
    }

    func connectLocally(_ user: ShortCodeService.User, to channels: [ShortChannel]) {
        guard let channel = channels.first(where: \.isLocal) else { return }
        localChannels[user] = channel
        daemon.local.listen(on: channel.mailbox(to: user.role, on: .local))
    }

    func receive(_ blob: Bytes, fromLocal mailbox: Mailbox) {
        for (user, channel) in localChannels where channel.queue(to: user.role) == mailbox.queue {
            if case .request(let id) = user { requests[id]?.hasHeardLocally = true }
            serviceToChange().receive(blob, on: channel, for: user)
        }
    }

    func disconnect(_ user: ShortCodeService.User) {
        lines.removeValue(forKey: user)?.close()
        disconnectLocally(user)
    }

    func leaveLocalNetwork() { localChannels.keys.forEach(disconnectLocally) }

    private func disconnectLocally(_ user: ShortCodeService.User) {
        let channel = localChannels.removeValue(forKey: user)
        // Two joins with the same nameplate share their mailboxes.
        guard let channel, !localChannels.values.contains(channel) else { return }
        for role in [Role.inviter, .joiner] { daemon.local.ignore(channel.mailbox(to: role, on: .local)) }
    }
}

extension OpenVault {
    var shortCodes: ShortCodeAdapter { self[ShortCodeAdapter.self] }
}

extension ShortChannel {
    var isLocal: Bool { authority == RelayAddress.local.authority }
}

import API
import Basics
import Net
import Pair
import Services
import Wire

/// Words that are ready to be offered, once there is an invitation for them to stand in for.
struct DraftCode {
    let code: ShortCode
    let life: Duration
    /// For the pairing code. The first is the one that the words name.
    let relays: [RelayAddress]
    let queues: VerifiedQueues?
    var warning: String?

    var invitationLife: Duration { life + ShortCode.extraLife }
}

/// What the daemon keeps for a short code until that expires.
struct OfferedCode {
    let code: ShortCode
    let invitation: Invitation
    weak var inviter: Device?
    /// It hears of wrong guesses.
    weak var client: Client?
    var readiness: Timer?
}

extension ShortCodeAdapter {
    /// Honest use fills few of the 65,536 nameplates, so this many in use means that someone fills them all.
    private static let drawLimit = 5
    /// Under the time for which a relay keeps a connection that has sent no request.
    private static let readinessInterval = Duration.seconds(10)

    /// One call's search for words whose queues are free, on the first of its relays that works.
    private struct Drawing {
        let purpose: ShortChannel.Purpose
        let life: Duration
        let relays: [RelayAddress]
        let isLocalEnough: Bool
        let call: Call
        let finish: (DraftCode) throws(Failure) -> Void
        var draws = 0
        /// One for each relay that has been given up, in order.
        var failures: [Failure] = []
    }

    /// Returns nil, and answers the call with the result of `step`, which passes its draft to `offer` unless it throws.
    func draw<M>(
        for purpose: ShortChannel.Purpose, ttl: Int?, relays: [RelayAddress], areNamed: Bool, call: TypedCall<M>,
        then step: @escaping (DraftCode) throws(Failure) -> M.Result
    ) throws(Failure) -> M.Result? {
        let life = ttl.map { Duration.seconds($0) } ?? ShortCode.defaultLife
        guard (.seconds(1)...ShortCode.lifeLimit).contains(life) else { throw .shortLifeOutOfRange }
        return daemon.afterLocalNetworkHasStarted(for: call) { [self] () throws(Failure) in
            if let problem = daemon.local.problem, relays.isEmpty { throw problem }
            try draw(
                Drawing(
                    purpose: purpose, life: life, relays: relays, isLocalEnough: daemon.hasLocalNetwork && !areNamed,
                    call: call, finish: { draft throws(Failure) in call.succeed(try step(draft)) }))
            return nil
        }
    }

    func offer(_ draft: DraftCode, for invitation: Invitation, of inviter: Device, telling client: Client?) {
        let nameplate = draft.code.nameplate
        let user = ShortCodeService.User.offer(nameplate: nameplate)
        let channels = serviceToChange().offer(
            draft.code, for: invitation, of: inviter, authorities: authorities(with: draft.code.relay), life: draft.life
        )
        offers[nameplate] = OfferedCode(code: draft.code, invitation: invitation, inviter: inviter, client: client)
        connectLocally(user, to: channels)
        guard let queues = draft.queues, let channel = channels.first else { return }
        let line = connect(user, to: channel, through: queues) { [unowned self] event in
            switch event {
            // The pairing's first answer needs a connection of its own.
            case .received: daemon.transport.expectQueues(count: 1, on: queues.relay.endpoint)
            case .regained: queues.keepReady()
            case .failed: break
            }
        }
        keepReady(queues, of: line, for: nameplate)
    }

    func endOffer(_ nameplate: UInt16) {
        offers.removeValue(forKey: nameplate)?.readiness?.cancel()
        disconnect(.offer(nameplate: nameplate))
    }

    /// Revokes the pairing code of each short code, unless it has been used.
    func revokeAll() {
        let now = daemon.deviceToChange().now
        for offer in offers.values {
            offer.inviter?.now = now
            offer.inviter?.giveUp(offer.invitation.pairingCode, because: .revoked)
        }
    }

    /// Passes a security event to the client that waits for that pairing.
    func tellInviter(of event: DaemonEvent) {
        let concerned = offers.values.filter { $0.invitation.name == event.contact }.compactMap(\.client)
        for client in daemon.listener.clients.values where !client.followsEvents {
            if concerned.contains(where: { $0 === client }) { client.notify(event) }
        }
    }

    private func keepReady(_ queues: VerifiedQueues, of line: ShortLine, for nameplate: UInt16) {
        offers[nameplate]?.readiness = daemon.loop.after(Self.readinessInterval) { [unowned self] in
            if line.isAnswering { queues.keepReady() }
            keepReady(queues, of: line, for: nameplate)
        }
    }

    private func draw(_ drawing: Drawing) throws(Failure) {
        guard !daemon.isLocked else { throw .locked }  // A lock may have come while the local network started.
        guard service.hasRoomToOffer, drawings.count < ShortCodeService.limit else { throw .tooManyShortCodes }
        guard let relay = drawing.relays.dropFirst(drawing.failures.count).first else {
            return try finishWithoutRelay(drawing)
        }
        guard drawing.draws < Self.drawLimit else { throw .nameplatesInUse(on: relay) }
        let code = service.draw(relay: relay)
        let queues = queues(of: code, for: drawing.purpose, on: relay)
        drawings.append((drawing.call, queues))
        queues.sweep { [unowned self] sweep in
            drawings.removeAll { $0.queues === queues }
            daemon.takeStep(of: drawing.call) { () throws(Failure) in
                try daemon.checkNotMoving(for: drawing.call)
                try go(on: drawing, after: sweep, of: queues, for: code)
            }
            if offers[code.nameplate]?.code != code { queues.close() }
        }
    }

    private func go(
        on drawing: Drawing, after sweep: VerifiedQueues.Sweep, of queues: VerifiedQueues, for code: ShortCode
    )
        throws(Failure)
    {
        var next = drawing
        switch sweep {
        // Another call may have taken the nameplate, or the last place, meanwhile.
        case .free(let refusal) where !service.isOffered(code.nameplate) && service.hasRoomToOffer:
            let relays = [queues.relay] + drawing.relays.filter { $0 != queues.relay }
            let warning = refusal.map { $0.warningToInviter(on: queues.relay) }
            return try drawing.finish(
                DraftCode(code: code, life: drawing.life, relays: relays, queues: queues, warning: warning))
        case .free, .inUse: next.draws += 1
        case .failed(let failure): next.failures.append(failure)
        }
        try draw(next)
    }

    /// There is no relay, or none works now. The words name the first all the same, since it may come back.
    private func finishWithoutRelay(_ drawing: Drawing) throws(Failure) {
        if let failure = drawing.failures.first, !drawing.isLocalEnough { throw failure }
        let code = service.draw(relay: drawing.relays.first)
        try drawing.finish(
            DraftCode(
                code: code, life: drawing.life, relays: drawing.relays,
                queues: drawing.relays.first.map { queues(of: code, for: drawing.purpose, on: $0) },
                warning: drawing.failures.first.map { "for now the words work only on the local network: \($0.cause)" })
        )
    }

    private func queues(of code: ShortCode, for purpose: ShortChannel.Purpose, on relay: RelayAddress) -> VerifiedQueues
    {
        let channel = ShortChannel(purpose, nameplate: code.nameplate, authority: relay.authority)
        return VerifiedQueues(channel, as: .inviter, on: relay, transport: daemon.transport)
    }
}

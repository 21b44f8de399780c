import API
import Basics
import Net
import Pair
import Services
import Wire

/// What the daemon keeps while it fetches a pairing code.
struct RequestedCode {
    let call: Call
    let purpose: ShortChannel.Purpose
    let relay: RelayAddress?
    /// Goes on with the call.
    let finish: (PairingCode) -> Void
    var hasHeardLocally = false
    /// Runs from when the relay has failed, while the local network has its chance.
    var patience: Timer?
}

extension ShortCodeAdapter {
    /// The test of the relay, the pairing's first frame and its answer each need a connection.
    private static let sparesForPairing = 3
    /// Long enough for an inviter to be found on the local network.
    private static let localPatience = Duration.seconds(10)

    /// Returns nil, and answers the call with the result of `step`, unless that is nil too. `name` is for events.
    func fetch<M>(
        _ code: ShortCode, for purpose: ShortChannel.Purpose, name: String, relay given: String?, call: TypedCall<M>,
        then step: @escaping (PairingCode) throws(Failure) -> M.Result?
    ) throws(Failure) -> M.Result? {
        let way = try JoinersRelay(
            named: code.relay, given: given, usual: daemon.view.pairings.relays.first, known: daemon.knownRelays)
        guard way != nil || daemon.isOn(.lan) else { throw .wordsNameNoRelay }
        guard offers[code.nameplate]?.code.words != code.words else {
            throw DeviceError.ownPairingCode.failure(naming: daemon.name)
        }
        let request = RequestedCode(call: call, purpose: purpose, relay: way?.address) { [daemon] pairingCode in
            daemon.answer(call) { () throws(Failure) in
                try daemon.checkNotMoving(for: call)
                return try step(pairingCode)
            }
        }
        return daemon.afterLocalNetworkHasStarted(for: call) { [self] () throws(Failure) in
            if let problem = daemon.local.problem, way == nil { throw problem }
            try begin(request, with: code, name: name, through: way)
            return nil
        }
    }

    func finishRequest(_ id: ShortCodeService.RequestID, _ outcome: Result<PairingCode, ShortCodeFailure>) {
        guard let request = requests[id] else { return }
        endRequest(id)
        switch outcome {
        case .success(let pairingCode): request.finish(pairingCode)
        case .failure(let reason): request.call.fail(reason.failure(for: request.purpose, on: request.relay))
        }
    }

    func endRequest(_ id: ShortCodeService.RequestID) {
        requests.removeValue(forKey: id)?.patience?.cancel()
        serviceToChange().cancel(id)
        disconnect(.request(id))
    }

    private func begin(_ request: RequestedCode, with code: ShortCode, name: String, through way: JoinersRelay?)
        throws(Failure)
    {
        guard !daemon.isLocked else { throw .locked }  // A lock may have come while the local network started.
        guard service.hasRoomToRequest else { throw .tooManyShortCodes }
        let id: ShortCodeService.RequestID
        let channels: [ShortChannel]
        do {
            (id, channels) = try serviceToChange().request(
                code, for: request.purpose, name: name, authorities: authorities(with: request.relay))
        } catch {
            throw error.failure(for: request.purpose, on: request.relay)
        }
        requests[id] = request
        connectLocally(.request(id), to: channels)
        guard let way, let channel = channels.first else { return }
        connect(.request(id), to: channel, through: queues(of: channel, through: way, for: id)) {
            [unowned self] event in
            switch event {
            case .received: break
            case .regained:
                requests[id]?.patience.take()?.cancel()
                serviceToChange().hurry(id)
            case .failed(let problem, let hasWorked):
                let isPassing = problem.cause != .wrongPin && (hasWorked || problem.status == 429)
                if !isPassing { relayFailed(problem.failureForJoiner(on: way.address), for: id) }
            }
        }
    }

    /// It also dials the connections of the pairing that will follow.
    private func queues(of channel: ShortChannel, through way: JoinersRelay, for id: ShortCodeService.RequestID)
        -> any ShortQueues
    {
        let transport = daemon.transport
        switch way {
        case .verified(let relay):
            let queues = VerifiedQueues(channel, as: .joiner, on: relay, transport: transport)
            transport.expectQueues(count: Self.sparesForPairing, on: relay.endpoint)
            return queues
        case .unknown(let named):
            var hasDialled = false
            return UnverifiedQueues(channel, at: named, transport: transport) { [unowned self] key in
                if !key.hasTrustedChain { serviceToChange().sawKey(key.pin, on: channel, for: id) }
                guard !hasDialled else { return }
                hasDialled = true
                // These are verified as any other, and used only if the pairing code names the relay in just this way.
                let server = Endpoint(host: named.host, port: named.port, pin: key.hasTrustedChain ? nil : key.pin)
                transport.expectQueues(count: Self.sparesForPairing, on: server)
            }
        }
    }

    private func relayFailed(_ failure: Failure, for id: ShortCodeService.RequestID) {
        guard daemon.hasLocalNetwork else { return fail(id, with: failure) }
        guard requests[id]?.patience == nil else { return }
        requests[id]?.patience = daemon.loop.after(Self.localPatience) { [unowned self] in
            if requests[id]?.hasHeardLocally == false { fail(id, with: failure) }
        }
    }

    private func fail(_ id: ShortCodeService.RequestID, with failure: Failure) {
        let call = requests[id]?.call
        endRequest(id)
        call?.fail(failure)
    }
}

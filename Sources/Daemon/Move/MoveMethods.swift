import API
import Basics
import Pair
import Services
import Wire

/// A move runs in the daemon, and goes on after a restart. These methods start it, and say how it stands.
extension MoveAdapter {
    func receive(_ call: TypedCall<RPC.ReceiveMove>) throws(Failure) -> RPC.Move? {
        let parameters = call.parameters
        let requireHybrid = parameters.requirePQ || daemon.isOn(.requirePQ)
        let life = parameters.ttl.map { Duration.seconds($0) } ?? PairingCode.defaultLife
        let relays = try daemon.relaysForPairingCode(
            named: parameters.relays, orNone: parameters.noRelay, hint: "dyad move receive")
        try daemon.demandPasscode(call)
        if parameters.short { return try receiveByShortCode(call, relays: relays) }
        return daemon.afterFindingAWay(through: relays, areNamed: !parameters.relays.isEmpty, for: call) {
            [self] () throws(Failure) in
            try change { service throws(MoveError) in
                try service.awaitMove(relays: relays, requireHybrid: requireHybrid, life: life)
            }
            return description
        }
    }

    private func receiveByShortCode(_ call: TypedCall<RPC.ReceiveMove>, relays: [RelayAddress]) throws(Failure)
        -> RPC.Move?
    {
        let shortCodes = daemon.openVault.shortCodes
        let areNamed = !call.parameters.relays.isEmpty
        return try shortCodes.draw(for: .move, ttl: call.parameters.ttl, relays: relays, areNamed: areNamed, call: call)
        {
            [self] draft throws(Failure) in
            try changeByShortCode { service throws(MoveError) in
                try service.awaitMove(relays: draft.relays, life: draft.invitationLife, isShort: true)
            }
            guard let link = service.link, let invitation = link.pairings.invitations.first else {
                preconditionFailure("a move that has just begun has an invitation")
            }
            shortCodes.offer(draft, for: invitation, of: link, telling: call.client)
            var move = description
            move.warning = draft.warning
            return move
        }
    }

    func send(_ call: TypedCall<RPC.SendMove>) throws(Failure) -> RPC.Move? {
        let parameters = call.parameters
        let given = try GivenCode(parsing: parameters.pairingCode)
        if !parameters.force { try daemon.checkNothingIsLost(by: "moving") }
        let hasConsent = try daemon.demandPasscode(call)
        switch given {
        case .long(let pairingCode):
            return send(call, to: pairingCode, hasConsent: hasConsent)
        case .short(let code):
            try changeByShortCode { service throws(MoveError) in try service.checkStartByShortCode() }
            return try daemon.openVault.shortCodes.fetch(
                code, for: .move, name: MoveService.otherDeviceName, relay: parameters.relay, call: call
            ) { [self] pairingCode in send(call, to: pairingCode, hasConsent: hasConsent) }
        }
    }

    private func send(_ call: TypedCall<RPC.SendMove>, to pairingCode: PairingCode, hasConsent: Bool) -> RPC.Move? {
        let requireHybrid = call.parameters.requirePQ || daemon.isOn(.requirePQ)
        return daemon.afterFindingAWay(through: pairingCode.relays, areNamed: false, for: call) {
            [self] () throws(Failure) in
            try change { service throws(MoveError) in
                try service.startMove(pairingCode: pairingCode, requireHybrid: requireHybrid)
            }
            try daemon.noteMoveConsent(hasConsent)
            try resume(force: call.parameters.force)
            return description
        }
    }

    /// Nobody has asked for ML-KEM here, so its lack needs other words.
    private func changeByShortCode(_ body: (MoveService) throws(MoveError) -> Void) throws(Failure) {
        do { try body(serviceToChange()) } catch {
            throw error == .link(.hybridUnavailable) ? .shortMoveNeedsHybrid : explain(error)
        }
    }

    func confirm(_ call: TypedCall<RPC.ConfirmMove>) throws(Failure) -> RPC.Move {
        let sas = try SAS(parsing: call.parameters.sas)
        try daemon.completeMoveConsent(call)
        try change { service throws(MoveError) in try service.confirmMove(sas: sas) }
        return description
    }

    func goOn(_ call: TypedCall<RPC.ResumeMove>) throws(Failure) -> RPC.Move {
        try daemon.completeMoveConsent(call)
        try resume(force: call.parameters.force)
        return description
    }

    func cancel(_ call: TypedCall<RPC.CancelMove>) throws(Failure) -> RPC.Move {
        try change { service throws(MoveError) in try service.cancelMove(force: call.parameters.force) }
        if service.status == nil { lastStatus = nil }
        return description
    }

    func describe(_ call: TypedCall<RPC.GetMoveStatus>) -> RPC.Move { description }
}

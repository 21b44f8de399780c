import Basics
import Node
import Pair
import Primitives
import Wire

/// Moves a vault to a new device. This starts, confirms and cancels a move, and `Move` runs it.
///
/// It has no records on the device's own pairs: a move's travel on its link.
package final class MoveService: Service {
    package enum Event {
        case changed(MoveStatus)
    }

    /// What events call the device at the other end.
    package static let otherDeviceName = Move.linkName
    package static let recordKinds: ClosedRange<UInt8>? = nil
    /// How long it waits before it tries again to forget a move that has ended.
    private static let retryPause = Duration.seconds(5)

    private let device: Device
    /// Nil for a device without a vault, which cannot move.
    private let store: (any MoveStore)?
    private(set) var move: Move?
    private var reported: MoveStatus?
    private var events: [Event] = []

    /// It takes up the move that the device has stored, if any.
    package init(_ device: Device, store: (any MoveStore)?) {
        self.device = device
        self.store = store
        guard let state = device.pairings.move, let store else { return }
        device.setSuspended(state.suspendsDevice)
        move = Move(state, device: device, store: store)
    }

    package var status: MoveStatus? { move?.status }

    /// Bytes of objects that this run has sent or received for the present move.
    package var movedBytes: Int64 { move?.transfer.bytes ?? 0 }

    /// The device that pairs with the other one, and holds the invitation.
    package var link: Device? { move?.link }

    /// On the new device. The status then has the pairing code.
    ///
    /// `isShort` requires the hybrid suite, since a recording of a short code's exchange falls to a quantum computer.
    package func awaitMove(
        relays: [RelayAddress], requireHybrid: Bool = false, life: Duration = PairingCode.defaultLife,
        isShort: Bool = false
    ) throws(MoveError) {
        guard try isVaultEmpty() else { throw .notEmpty }
        var flags: PairingCode.Flags = [.move, .exclusive]
        if requireHybrid || isShort { flags.insert(.requiresHybrid) }
        try begin(isNewDevice: true, as: X25519(entropy: device.entropy)) { link throws(DeviceError) in
            _ = try link.invite(Move.linkName, relays: relays, flags: flags, life: life, isShort: isShort)
        }
    }

    /// Makes those checks of `startMove` that need no pairing code, since fetching one by a short code uses that up.
    package func checkStartByShortCode() throws(MoveError) {
        try device.checkPortability(overHybrid: true)
        try checkNoneIsUnderWay()
        guard device.canRunHybrid else { throw .link(.hybridUnavailable) }
    }

    /// On the old device. The keys of hybrid pairs travel only over a hybrid link, which also shows that the new
    /// device can run them.
    package func startMove(pairingCode: PairingCode, requireHybrid: Bool = false) throws(MoveError) {
        try device.checkPortability(overHybrid: true)
        let pairings = device.pairings
        let needsHybrid = requireHybrid || pairings.contacts.contains { $0.suite == .hybrid }
        // Every try at one pairing code has the same key, or the new device would take a second try for a second device.
        let linkKey = HKDF.key(from: pairings.identity.privateKey, label: "dyad1 move link", context: pairingCode.bytes)
        try begin(isNewDevice: false, as: X25519(privateKey: linkKey)) { link throws(DeviceError) in
            try link.join(Move.linkName, pairingCode: pairingCode, requireHybrid: needsHybrid)
        }
    }

    package func confirmMove(sas: SAS) throws(MoveError) {
        guard let move, move.state.stage != .cancelled, let other = move.transfer.otherDevice else { throw .noSASYet }
        guard sas == other.sas else { throw .sasMismatch }
        move.link.now = device.now
        do { try move.link.markVerified(other.id) } catch { throw .link(error) }
    }

    /// After a pause. With `force`, messages that are on their way no longer hold it up.
    package func resumeMove(force: Bool = false) throws(MoveError) {
        guard let move else { return }
        if force, !move.state.isForced { try move.transfer.changeState { $0.isForced = true } }
        move.transfer.resume()
    }

    /// Once the keys may have left, the old device works again only when the new one has agreed, or with `force`.
    package func cancelMove(force: Bool = false) throws(MoveError) {
        guard let move, !move.state.isOver else { throw .notUnderWay }
        let transfer = move.transfer
        switch move.state.stage {
        case .copying:
            try transfer.cancel()
        case .left, .recalling:
            if !force {
                try transfer.enter(.recalling)
            } else if transfer.theirs?.stage == .taken {
                throw .tooLate
            } else {
                try transfer.cancel()
            }
        case .taken where force:
            return try forgetMove()
        default:
            throw .tooLate
        }
        move.link.now = device.now
        move.link.abandonJoin(Move.linkName)
        try? move.link.revoke(Move.linkName)
        transfer.resume()
    }

    // MARK: Service

    package func advance() -> Instant? {
        guard let move else { return nil }
        move.advance()
        let status = move.status
        if status != reported { events.append(.changed(status)) }
        reported = status

        let now = device.now.instant
        guard let end = move.endTime, end <= now else { return earliest(move.deadline, move.endTime) }
        if status.problem == nil { try? forgetMove() }
        return self.move == nil ? nil : earliest(move.deadline, now + Self.retryPause)
    }

    package func takeEvents() -> [Event] { exchange(&events, with: []) }

    // MARK: Beginning and ending

    private func isVaultEmpty() throws(MoveError) -> Bool {
        guard device.pairings.contacts.isEmpty, device.pairings.sendKeys.isEmpty, !device.isPairing else {
            return false
        }
        guard let store else { return true }
        let objects = try forMove(store.objects(of: device.pairings))
        let items = try forMove(store.items())
        return objects.isEmpty && items.isEmpty
    }

    private func checkNoneIsUnderWay() throws(MoveError) {
        guard move?.state.stage != .taken else { throw .earlierMoveUnfinished }
        guard move?.state.isOver != false else { throw .alreadyUnderWay }
    }

    private func begin(isNewDevice: Bool, as linkIdentity: X25519, _ pair: (Device) throws(DeviceError) -> Void)
        throws(MoveError)
    {
        try checkNoneIsUnderWay()
        guard let store else { throw .alreadyUnderWay }
        if move != nil { try forgetMove() }
        let state = MoveState(
            isNewDevice: isNewDevice, link: Pairings(identity: linkIdentity), since: device.now.unixTime)
        try forMove(device.commit { $0.move = state })
        device.setSuspended(state.suspendsDevice)
        move = Move(state, device: device, store: store)
        do throws(DeviceError) {
            if let move { try pair(move.link) }
        } catch {
            try? forgetMove()
            throw .link(error)
        }
    }

    private func forgetMove() throws(MoveError) {
        try forMove(
            device.commit {
                // An erased device needed it until now, to say that it is erased.
                if $0.move?.stage == .erased, $0.move?.isNewDevice == false {
                    $0.settings[Pairings.proxyLoginKey] = nil
                }
                $0.move = nil
            })
        device.dismissGuest()
        device.setSuspended(false)
        move = nil
        reported = nil
    }
}

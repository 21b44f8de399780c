import Basics
import Wire

/// A second device that works through this one's driver, as the link of a move does. This passes on what the driver
/// says about the guest's mailboxes. Whoever made the guest advances it.
final class Guest: Party {
    private let device: Device
    private let host: Context

    init(_ device: Device, host: Context) {
        self.device = device
        self.host = host
    }

    func receive(_ blob: Bytes, from mailbox: Mailbox) {
        device.now = host.now
        let isFresh = device.receive(blob, from: mailbox)
        if isFresh { host.freshPackets += 1 }
    }

    func drained(_ mailbox: Mailbox) { device.drained(mailbox) }

    func relayTold(unixTime: Int64, on mailbox: Mailbox) {
        device.now = host.now
        device.relayTold(unixTime: unixTime, on: mailbox)
    }

    func reach(_ mailbox: Mailbox, isConnected: Bool) {
        device.now = host.now
        device.reach(mailbox, isConnected: isConnected)
    }

    func regained() {
        device.now = host.now
        for party in device.parties { party.regained() }
    }

    /// The host gives every party a turn when the clock jumps or a setting changes, so the guest's parties get one too.
    func advance() -> Instant? {
        device.useLAN(host.usesLAN)
        device.clockJumped()
        return nil
    }
}

extension Device {
    /// It replaces any earlier guest. A guest joins only with the pairing code of a move.
    package func makeGuest(_ pairings: Pairings, save: @escaping (Pairings) throws(Failure) -> Void) -> Device {
        dismissGuest()
        let device = Device(
            pairings, canRunHybrid: context.suites.contains(.hybrid), capabilities: context.capabilities,
            entropy: entropy, now: now, save: save)
        device.context.isLink = true
        device.useLAN(context.usesLAN)
        guest = Guest(device, host: context)
        return device
    }

    package func dismissGuest() {
        guard let former = guest else { return }
        for (mailbox, party) in context.routes where party === former { context.ignore(mailbox) }
        guest = nil
    }

    /// Makes the guest's effects this device's own. Of its notices, only those that concern the user are kept.
    package func perform(guestEffects effects: [Effect]) {
        guard let guest else { return }
        for effect in effects {
            switch effect {
            case .listen(let mailbox): context.watch(mailbox, for: guest)
            case .sweep(let mailbox): context.watch(mailbox, for: guest, once: true)
            case .seek(let mailbox): context.seek(mailbox, for: guest)
            case .ignore(let mailbox): context.ignore(mailbox)
            case .post, .expectQueues, .notice(.security), .notice(.cannotStore): context.effects.append(effect)
            // A link leaves no letters, so it has no errands.
            case .notice, .run, .cancel, .bellsChanged: break
            }
        }
    }
}

import Basics
import Node
import Pair
import Wire

/// Decides when to ring for a contact that is away, and names the bells that contacts ring for this device. A *bell* is
/// a queue on a relay that holds nothing, and whose use makes the relay call a waker.
///
/// It has no records of its own: each side says in the pair's terms whether it wants to be woken.
package final class WakeUpService: Service {
    package enum Event {
        /// The relay should be told, until it answers or `isRinging` is false.
        case ring(bell: Mailbox, for: Contact.ID)
    }

    package static let recordKinds: ClosedRange<UInt8>? = nil

    private let device: Device
    /// Only for contacts that want wake-ups and have something waiting.
    private var timers: [Contact.ID: RingTimer] = [:]
    /// The earliest of the timers' deadlines. It may be early, never late.
    private var deadline: Instant?
    private var events: [Event] = []

    package init(_ device: Device) { self.device = device }

    // MARK: Being woken

    /// Each contact is told whether to ring.
    package func wake(through target: WakeTarget?) throws(Failure) {
        try device.commit { $0.wakeTarget = target }
        device.restateTerms()
    }

    /// Today, the week to come, and for the first hour of a day the one before, in the order of need.
    package var bellDays: [Int64] {
        let today = device.now.day
        let anHourAgo = Moment(instant: device.now.instant, unixTime: device.now.unixTime - 3600)
        let isFirstHour = anHourAgo.day < today
        return Array(today...today + 7) + (isFirstHour ? [today - 1] : [])
    }

    /// The bells that contacts and send keys ring for this device on that day.
    package func bells(on day: Int64) -> [Mailbox] {
        device.pairings.contacts.flatMap { bells(of: $0.role, with: $0, on: day) } + device.sendKeyBells(on: day)
    }

    // MARK: Waking

    /// Something other than a message needs the person at the other end.
    package func summon(_ contact: Contact.ID) {
        guard device.presence(of: contact)?.wantsWakeUps == true else { return }
        timers[contact, default: RingTimer()].summon(at: device.now.instant)
        device.askForAnswer(from: contact)
    }

    /// Whether a ring that has not got through is still worth making.
    package func isRinging(_ contact: Contact.ID) -> Bool { timers[contact]?.due != nil }

    /// Whether this device may be gone before the contact has had its usual time to answer.
    package func needsRingNow(_ contact: Contact.ID) -> Bool { device.presence(of: contact)?.needsRingNow == true }

    // MARK: Service

    package func changed(_ contact: Contact.ID) {
        guard let presence = device.presence(of: contact), presence.wantsWakeUps else { return removed(contact) }
        let now = device.now.instant
        var timer = timers[contact] ?? RingTimer()
        timer.update(presence, at: now)
        if timer.isDue(at: now) {
            timer.noteRing(at: now)
            ring(contact)
        }
        timers[contact] = timer.deadline == nil ? nil : timer
        deadline = earliest(deadline, timer.deadline)
    }

    package func removed(_ contact: Contact.ID) { timers[contact] = nil }

    package func advance() -> Instant? {
        guard let due = deadline, device.now.instant >= due else { return deadline }
        let now = device.now.instant
        for contact in timers.filter({ $0.value.needsTurn(at: now) }).keys.sorted() { changed(contact) }
        deadline = timers.values.compactMap(\.deadline).min()
        return deadline
    }

    package func takeEvents() -> [Event] { exchange(&events, with: []) }

    // MARK: Bells

    private func ring(_ id: Contact.ID) {
        guard let contact = device.contact(id) else { return }
        let today = device.now.day
        events += bells(of: contact.role.other, with: contact, on: today).map { .ring(bell: $0, for: id) }
    }

    /// During a handover the joiner cannot know which pair key the inviter has, so it uses both.
    private func bells(of role: Role, with contact: Contact, on day: Int64) -> [Mailbox] {
        let relays = device.relays(of: contact.id)
        return [contact.pairKey, contact.nextKeys?.pairKey].compactMap(\.self).flatMap { key in
            relays.map { .bell(key: key, to: role, day: day, relay: $0) }
        }
    }
}

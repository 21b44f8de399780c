import Basics
import Net
import Pair
import Primitives
import Services
import Wire

/// Keeps this device's bells registered, and rings those of its contacts.
final class WakeUpAdapter: ServiceAdapter {
    private final class Ring {
        let bell: Mailbox
        let contact: Contact.ID
        var client: QueueClient?
        var timer: Timer?
        var backoff = Backoff()
        var hasFailed = false

        init(_ bell: Mailbox, for contact: Contact.ID) {
            self.bell = bell
            self.contact = contact
        }

        func cancel() {
            client.take()?.close()
            timer.take()?.cancel()
        }
    }

    /// Through Tor, a peer that is there can take this much longer to answer.
    private static let proxyDelay = Duration.seconds(15)

    unowned let daemon: Daemon
    let service: WakeUpService
    private(set) var relays: [RelayAddress: Registrar] = [:]
    /// The present one, and any whose ids are still to be withdrawn.
    private(set) var wakers: [RelayAddress: Registrar] = [:]
    private var target: WakeTarget?
    private var ids: [Bytes: Bytes] = [:]
    private var days: [Int64] = []
    private var planning: Timer?
    private var calendar: Timer?
    private var rings: [Mailbox: Ring] = [:]

    init(_ loaded: LoadedVault, daemon: Daemon) {
        self.daemon = daemon
        service = WakeUpService(loaded.device)
    }

    func serve(_ event: WakeUpService.Event) {
        switch event {
        case .ring(let bell, let contact): ring(bell, for: contact)
        }
    }

    private var loop: EventLoop { daemon.loop }
    private var transport: Transport { daemon.transport }

    /// For a change of vault. Nothing is withdrawn, so a vault that is locked away is still woken.
    func close() {
        for registrar in Array(relays.values) + wakers.values { registrar.close() }
        for ring in rings.values { ring.cancel() }
        for timer in [planning.take(), calendar.take()] { timer?.cancel() }
        (relays, wakers, target, ids, rings) = ([:], [:], nil, [:], [:])
    }

    // MARK: Being woken

    /// Whatever changes the bells, be it a contact, a key or a relay, also changes the queues that are polled.
    func planSoon() {
        guard planning == nil else { return }
        planning = loop.after(.milliseconds(200)) { [self] in plan() }
    }

    /// The waker is checked too, since one machine often runs both.
    func regained(_ relay: RelayAddress) {
        relays[relay]?.check()
        for waker in wakers.values { waker.check() }
    }

    var isPlanning: Bool { planning != nil }

    func plan() {
        planning.take()?.cancel()
        let service = serviceToChange()
        let pairings = daemon.view.pairings
        let before = exchange(&target, with: pairings.wakeTarget)
        days = target == nil ? [] : service.bellDays
        // Shuffled, so that the order does not tell which of two days' bells are one pair's.
        let bells = days.flatMap { service.bells(on: $0).shuffled() }
        let identity = pairings.identity.privateKey
        ids = Dictionary(bells.map { ($0.queue, ids[$0.queue] ?? $0.wakeID(identity: identity)) }) { id, _ in id }

        let byRelay = Dictionary(grouping: bells, by: \.relay)
        for relay in relays.keys where byRelay[relay] == nil { relays.removeValue(forKey: relay)?.close() }
        for (relay, bells) in byRelay { registrar(atRelay: relay).want(bells.map(\.queue)) }

        if let before, before != target { wakers[before.waker]?.disown(testID(for: before)) }
        for (waker, registrar) in wakers where waker != target?.waker {
            registrar.want([])
            if registrar.isDone { wakers.removeValue(forKey: waker)?.close() }
        }
        guard let target else { return }
        registrar(atWaker: target.waker).want(bells.compactMap { ids[$0.queue] })
        if before != target { wakers[target.waker]?.startOver() }
        watchCalendar()
    }

    /// What `wake test` subscribes. It is derived, so that it can be withdrawn after a restart too.
    func testID(for target: WakeTarget) -> Bytes {
        let context = Bytes("\(target.waker.full) \(target.endpoint)".utf8)
        return HKDF.key(from: daemon.view.pairings.identity.privateKey, label: "dyad1 wake test", context: context)
            .revealed
    }

    private func watchCalendar() {
        calendar?.cancel()
        calendar = loop.after(.hours(1)) { [self] in
            if serviceToChange().bellDays == days { watchCalendar() } else { plan() }
        }
    }

    private func registrar(atRelay relay: RelayAddress) -> Registrar {
        let registrar =
            relays[relay]
            ?? Registrar(loop: loop, batchSize: 1) { [unowned self] bells, done in
                register(bells[0], as: ids[bells[0]] ?? [], at: relay, then: done)
            }
        relays[relay] = registrar
        return registrar
    }

    private func registrar(atWaker waker: RelayAddress) -> Registrar {
        let registrar =
            wakers[waker]
            ?? Registrar(loop: loop, batchSize: Wake.batchLimit) { [unowned self] ids, done in
                subscribe(ids, to: WakeTarget(waker: waker, endpoint: target?.endpoint ?? ""), then: done)
            } withdraw: { [unowned self] ids, done in
                transport.client(relay: waker, queue: nil).tell("/v1/unsubscribe", ids: ids) { [weak self] result in
                    done(result)
                    // Two addresses may lead to one waker, and then this has undone what the new one registered.
                    guard let self, let present = target?.waker, present != waker else { return }
                    if case .success = result { wakers[present]?.startOver() } else { wakers[present]?.check() }
                }
            }
        wakers[waker] = registrar
        return registrar
    }

    @discardableResult
    func subscribe(_ ids: [Bytes], to target: WakeTarget, then done: @escaping Registrar.Completion) -> QueueClient {
        transport.client(relay: target.waker, queue: nil)
            .tell("/v1/subscribe", header: ("Dyad-Endpoint", target.endpoint), ids: ids, then: done)
    }

    @discardableResult
    func register(_ bell: Bytes, as id: Bytes, at relay: RelayAddress, then done: @escaping Registrar.Completion)
        -> QueueClient
    {
        transport.client(relay: relay, queue: bell).tell("/v1/bell", header: ("Dyad-Wake", id.hex), then: done)
    }

    // MARK: Waking

    /// Whether waiting a moment might get a ring through.
    var isRinging: Bool { rings.values.contains { !$0.hasFailed && service.needsRingNow($0.contact) } }

    /// For a vault that is closing, whose rings cannot wait for a slow contact's answer.
    func hurryRings() {
        for ring in rings.values where ring.client == nil && service.needsRingNow(ring.contact) {
            attempt(ring, after: .zero)
        }
    }

    private func ring(_ bell: Mailbox, for contact: Contact.ID) {
        guard rings[bell] == nil else { return }
        let ring = Ring(bell, for: contact)
        rings[bell] = ring
        attempt(ring, after: transport.isProxied && !service.needsRingNow(contact) ? Self.proxyDelay : .zero)
    }

    /// Tries until the relay answers, or the contact does.
    private func attempt(_ ring: Ring, after delay: Duration) {
        let bell = ring.bell
        ring.timer?.cancel()
        ring.timer = loop.after(delay) { [self] in
            // A ring that is a day late would name a bell that is no longer in use.
            guard service.isRinging(ring.contact), loop.now - (ring.backoff.since ?? loop.now) < .days(1) else {
                rings[bell] = nil
                return
            }
            ring.client = transport.client(relay: bell.relay, queue: bell.queue).tell("/v1/ring") { [self] result in
                guard case .failure(let problem) = result, !problem.isLasting else {
                    rings[bell] = nil
                    return
                }
                ring.hasFailed = true
                attempt(ring, after: ring.backoff.pause(at: loop.now, requested: problem.retryAfter))
            }
        }
    }
}

extension OpenVault {
    var wakeUps: WakeUpAdapter { self[WakeUpAdapter.self] }
}

extension Daemon {
    /// Has the contact woken if it is away, for something other than a message.
    func summon(_ contact: Contact.ID) { openVault.wakeUps.serviceToChange().summon(contact) }
}

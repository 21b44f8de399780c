import Basics
import Node
import Pair
import Services
import Wire

/// A daemon in a `World`: the production `Node`, a disk, and the mailboxes that it watches.
package final class SimulatedNode {
    package enum WriteFault: CaseIterable { case crashBefore, crashAfter, diskFull }

    package var disk: Bytes { didSet { parsed = nil } }
    private var parsed: Pairings?
    package var canRunHybrid: Bool
    /// From its next start. With none it is the first release.
    package var capabilities = Capabilities.all
    /// Seconds that the relays' clocks are ahead, or nil if their answers bear no time.
    package var relayClockOffset: Int64? = 0
    /// Whether a blob that is lost on its way here is a poll that was cut, which a daemon notices. Otherwise it just vanishes.
    package var noticesCutPolls = false
    /// Each costs the daemon a connection.
    package private(set) var sweepCount = 0
    package let files = MemoryStore()
    /// Each makes one service, at every start.
    private var serviceMakers: [(Device) -> any Service] = []
    private var node: Node?
    package var device: Device? { node?.device }
    /// Run after each turn, to take the services' events.
    package var afterTurn: [() -> Void] = []
    /// Counts starts.
    package private(set) var run = 0
    package private(set) var isAsleep = false
    /// Seconds that its wall clock is ahead.
    package var clockOffset: Int64 = 0 { didSet { _ = try? act { $0.clockJumped() } } }
    /// Asked at each write.
    package var writeFault: () -> WriteFault? = { nil }
    package var onNotice: (Notice) -> Void = { _ in }
    package var onMove: (MoveStatus) -> Void = { _ in }
    package private(set) var rings: [Mailbox] = []
    package private(set) var alarms: [SecurityEvent] = []
    package private(set) var pairingFailures: [PairingFailure] = []
    /// The last state of each message that it sent.
    package private(set) var states: [MessageID: MessageState] = [:]
    /// Those of them that were reported as left, and why others could not be.
    package private(set) var left: Set<MessageID> = []
    package private(set) var obstacles: [MessageID: LetterObstacle] = [:]

    unowned let world: World
    private var watches: [(mailbox: Mailbox, isSweep: Bool)] = []
    /// Its mailboxes on the local network, and those that it looks for, with whether it has been told of a connection.
    package private(set) var announced: Set<Mailbox> = []
    private var sought: [(mailbox: Mailbox, isConnected: Bool)] = []
    private var hasCrashed = false
    package private(set) lazy var errands = SimulatedErrands(of: self, in: world)
    /// A sweep does not end before what it fetched has arrived.
    private var lastArrival = Instant(milliseconds: 0)

    package struct NotRunning: Error {}

    init(world: World, hybrid: Bool, disk: Bytes) { (self.world, canRunHybrid, self.disk) = (world, hybrid, disk) }

    var deadline: Instant? { isAsleep ? nil : node?.deadline }
    /// False from the moment of a crash, although the step that it came in goes on to its end.
    package var isRunning: Bool { node != nil && !hasCrashed }
    package var watchCount: Int { watches.count }
    package var moment: Moment {
        Moment(instant: world.now, unixTime: world.unixTime + clockOffset)
    }

    package func kill() {
        (node, watches, isAsleep, hasCrashed) = (nil, [], false, false)
        (announced, sought) = ([], [])
        errands.dropAll()
        world.lanChanged()
    }

    /// Kills it first if it is running.
    package func start() throws {
        kill()
        run += 1
        files.restart { [unowned self] change throws(Failure) in try write(change) }
        let device = Device(
            try Pairings.checkingMove(disk), canRunHybrid: canRunHybrid, capabilities: capabilities,
            entropy: world.entropy, now: moment
        ) {
            [unowned self] pairings throws(Failure) in try write { disk = pairings.encoded }
        }
        let standard: [any Service] = [
            SealingService(device), WakeUpService(device), MoveService(device, store: files),
        ]
        node = Node(device, services: standard + serviceMakers.map { $0(device) })
        advance()
    }

    /// Adds a service to this run and to every later one. Call it before the node has a session.
    package func install(_ make: @escaping (Device) -> any Service) {
        serviceMakers.append(make)
        node = node.map { Node($0.device, services: $0.services + [make($0.device)]) }
    }

    /// Nil while it is not running.
    package subscript<Kind: Service>(type: Kind.Type) -> Kind? { node?.services.lazy.compactMap { $0 as? Kind }.first }

    /// As when its vault is locked.
    package func lock() { try? act { _ in node?.lock() } }

    private func write(_ change: () -> Void) throws(Failure) {
        let fault = hasCrashed ? .crashBefore : writeFault()
        if fault == nil || fault == .crashAfter { change() }
        guard let fault else { return }
        hasCrashed = fault != .diskFull
        throw Failure(.failed, .diskFull, "the simulated disk refused", remedy: "")
    }

    package func sleep() { isAsleep = true }

    package func wake() {
        guard isAsleep else { return }
        isAsleep = false
        errands.cutAll()
        _ = try? act { $0.clockJumped() }
        world.lanChanged()
        for relay in world.relays where relay.isUp { regain(relay.address) }
    }

    /// Does something to the device now, and carries out the effects.
    @discardableResult
    package func act<Value>(_ body: (Device) throws -> Value) throws -> Value {
        guard let device, !isAsleep else { throw NotRunning() }
        device.now = moment
        defer { advance() }
        return try body(device)
    }

    /// Does something to a service now, and carries out what follows.
    @discardableResult
    package func act<Kind: Service, Value>(on type: Kind.Type, _ body: (Kind) throws -> Value) throws -> Value {
        guard let service = self[type] else { throw NotRunning() }
        return try act { _ in try body(service) }
    }

    func advance() {
        guard let node, !isAsleep else { return }
        node.device.now = moment
        var effects: [Effect] = []
        node.advance { effects += $0 }
        // Nothing that follows a crash gets out.
        guard !hasCrashed else { return kill() }
        defer { takeEvents() }
        for effect in effects {
            switch effect {
            case .post(let blob, let mailbox): world.post(blob, to: mailbox, from: self)
            case .listen(let mailbox) where mailbox.relay.isLocal:
                announced.insert(mailbox)
                world.lanChanged()
            case .seek(let mailbox):
                sought.append((mailbox, false))
                world.lanChanged()
            case .ignore(let mailbox) where mailbox.relay.isLocal:
                announced.remove(mailbox)
                sought.removeAll { $0.mailbox == mailbox }
                world.lanChanged()
            case .listen(let mailbox): watch(mailbox, isSweep: false)
            case .sweep(let mailbox):
                sweepCount += 1
                watch(mailbox, isSweep: true)
            case .run(let errand): errands.run(errand)
            case .cancel(let errand): errands.cancel(errand)
            case .expectQueues, .bellsChanged: break
            case .ignore(let mailbox): watches.removeAll { $0.mailbox == mailbox }
            case .notice(let notice): note(notice)
            }
        }
    }

    private func takeEvents() {
        for case .ring(let bell, _) in self[WakeUpService.self]?.takeEvents() ?? [] { rings.append(bell) }
        for case .changed(let status) in self[MoveService.self]?.takeEvents() ?? [] { onMove(status) }
        for step in afterTurn { step() }
    }

    func lookAround() {
        for (mailbox, was) in sought where !isAsleep {
            guard was != (world.listener(for: mailbox) != nil),
                let index = sought.firstIndex(where: { $0.mailbox == mailbox })
            else { continue }
            sought[index].isConnected = !was
            try? act { $0.reach(mailbox, isConnected: !was) }
        }
    }

    func regain(_ relay: RelayAddress) {
        for (mailbox, isSweep) in watches where mailbox.relay.host == relay.host {
            if !isSweep { _ = try? act { $0.regained(mailbox) } }
            fetch(mailbox)
        }
    }

    func isPolling(_ mailbox: Mailbox) -> Bool { watches.contains { $0.mailbox == mailbox && !$0.isSweep } }

    func fetch(_ mailbox: Mailbox) {
        guard !isAsleep, let watch = watches.first(where: { $0.mailbox == mailbox }),
            let blobs = world.take(from: mailbox)
        else { return }
        tellTime(on: mailbox)
        for blob in blobs {
            let delays = world.network(World.Transit(blob: blob, mailbox: mailbox, node: self, isUpload: false))
            if delays.isEmpty, noticesCutPolls, !watch.isSweep { later(.milliseconds(500)) { $0.regained(mailbox) } }
            for delay in delays {
                lastArrival = max(lastArrival, world.now + delay)
                later(delay) { $0.receive(blob, from: mailbox) }
            }
        }
        if watch.isSweep { later(max(.zero, lastArrival - world.now)) { $0.drained(mailbox) } }
    }

    var relayTime: Int64? { relayClockOffset.map { world.unixTime + $0 } }

    private func tellTime(on mailbox: Mailbox) {
        guard let unixTime = relayTime else { return }
        device?.now = moment
        device?.relayTold(unixTime: unixTime, on: mailbox)
        if device?.hasWork == true { later(.zero) { _ in } }
    }

    /// Lost if it has died or fallen asleep by then.
    private func later(_ delay: Duration, _ body: @escaping (Device) -> Void) {
        world.after(delay) { [unowned self, run] in if self.run == run { try? act(body) } }
    }

    private func watch(_ mailbox: Mailbox, isSweep: Bool) {
        watches.removeAll { $0.mailbox == mailbox }
        watches.append((mailbox, isSweep))
        fetch(mailbox)
    }

    private func note(_ notice: Notice) {
        switch notice {
        case .security(let event, _): alarms.append(event)
        case .pairingFailed(_, let reason): pairingFailures.append(reason)
        case .state(let id, let state, _): states[id] = state
        case .left(let id, _): left.insert(id)
        case .cannotLeave(let id, let obstacle, _): obstacles[id] = obstacle
        default: break
        }
        onNotice(notice)
    }
}

/// Shorthand for a node with one contact, which it calls "peer".
extension SimulatedNode {
    package static let peer = "peer"

    /// As stored.
    package var contact: Contact? { stored?.contacts.first }

    private var stored: Pairings? {
        parsed = parsed ?? (try? Pairings(disk))
        return parsed
    }
    package var isPaired: Bool { contact.map { $0.pending == nil } ?? false }
    package var status: PeerStatus? { device?.pairings.contacts.first.flatMap { device?.status(of: $0.id) } }
    package var unread: [String] {
        (device?.unread(limit: .max) ?? []).map { String(decoding: $0.body, as: UTF8.self) }
    }

    package func invite(flags: PairingCode.Flags = [], relays: Int? = nil, life: Duration = .hours(1)) throws
        -> PairingCode
    {
        let addresses = world.relays.prefix(relays ?? PairingCode.relayLimit).map(\.address)
        return try act { try $0.invite(Self.peer, relays: addresses, flags: flags, life: life).pairingCode }
    }

    package func join(_ code: PairingCode, requireHybrid: Bool = false) throws {
        try act { try $0.join(Self.peer, pairingCode: code, requireHybrid: requireHybrid) }
    }

    @discardableResult
    package func send(_ text: String) throws -> MessageID {
        try act { try $0.send([Bytes(text.utf8)], to: $0.peerID())[0] }
    }

    /// Takes everything that is unread.
    @discardableResult
    package func read() throws -> [Message] {
        try act { device in
            let messages = device.unread(limit: .max)
            for message in messages { device.markRead(message.id) }
            return messages
        }
    }

    package var move: MoveStatus? { self[MoveService.self]?.status }

    /// Whether, as stored, it has contacts and may use them.
    package var isWorkingCopy: Bool {
        stored.map { !$0.contacts.isEmpty && $0.move?.suspendsDevice != true } ?? false
    }

    package func awaitMove() throws -> PairingCode {
        try act(on: MoveService.self) { try $0.awaitMove(relays: [world.relays[0].address], life: .hours(1)) }
        guard let code = move?.pairingCode else { throw NotRunning() }
        return code
    }

    /// Opens a blob of its pair, in either direction.
    package func envelope(_ transit: World.Transit) -> Envelope? {
        device?.pairings.contacts.first.flatMap { transit.open(psk: $0.pairKey) }
    }
}

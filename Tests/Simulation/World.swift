import Basics
import Pair
import Primitives
import Support
import Wire

/// Devices and relays on a virtual clock. Everything follows from the seed.
package final class World {
    /// A blob on one leg of its way.
    package struct Transit {
        package let blob: Bytes
        package let mailbox: Mailbox
        package let node: SimulatedNode
        /// From the node to the relay, rather than back.
        package let isUpload: Bool

        package func open(psk: Secret) -> Envelope? {
            Envelope(opening: blob, as: .inviter, queue: mailbox.queue, psk: psk)
                ?? Envelope(opening: blob, as: .joiner, queue: mailbox.queue, psk: psk)
        }
    }

    package final class Relay {
        package let address: RelayAddress
        package fileprivate(set) var isUp = true
        /// It accepts blobs and never gives them out.
        package var swallows = false
        /// Bytes that it has been given.
        package var load = 0
        /// It answers every errand's post as a full relay does.
        package var isFull = false
        package fileprivate(set) var queues: [Bytes: [Bytes]] = [:]

        fileprivate init(_ address: RelayAddress) { self.address = address }
    }

    package let entropy: SeededEntropy
    package private(set) var now = Instant(milliseconds: 0)
    /// Unix time at the start.
    package let epoch: Int64
    package let relays: [Relay]
    package private(set) var nodes: [SimulatedNode] = []
    /// Decides each leg's fate: one delay for each copy that arrives.
    package var network: (Transit) -> [Duration] = World.steady
    /// Sees everything that a node posts.
    package var observe: (Transit) -> Void = { _ in }
    package static func steady(_: Transit) -> [Duration] { [.milliseconds(10)] }

    /// Whether nodes that poll one queue take turns at random, and notice that, as on a real relay. Otherwise the
    /// oldest node gets everything.
    package var sharesQueues = false

    /// A network that `swallows` keeps its connections up and carries nothing.
    package enum LAN: CaseIterable { case up, down, swallows }
    package var lan = LAN.up { didSet { lanChanged() } }
    private var isLookPlanned = false
    /// Time has stopped, because something is always due.
    package private(set) var isSpinning = false
    /// Latest first.
    private var planned: [(due: Instant, action: () -> Void)] = []

    /// By default it starts at noon.
    package init(seed: UInt64, relays count: Int = 1, epoch: Int64 = 20_000 * 86400 + 43200) throws {
        (entropy, self.epoch) = (SeededEntropy(seed), epoch)
        relays = try (0..<count).map { Relay(try RelayAddress("https://relay\($0).example")) }
    }

    package func addNode(hybrid: Bool = false, disk: Bytes? = nil) throws -> SimulatedNode {
        let node = addStoppedNode(hybrid: hybrid, disk: disk ?? Pairings(entropy: entropy).encoded)
        try node.start()
        return node
    }

    func addStoppedNode(hybrid: Bool = false, disk: Bytes) -> SimulatedNode {
        let node = SimulatedNode(world: self, hybrid: hybrid, disk: disk)
        nodes.append(node)
        return node
    }

    /// The true time.
    package var unixTime: Int64 { epoch + now.milliseconds / 1000 }

    package func after(_ delay: Duration, _ action: @escaping () -> Void) {
        let due = now + delay
        planned.insert((due, action), at: planned.lastIndex { $0.due > due }.map { $0 + 1 } ?? 0)
    }

    /// Runs for `limit`, or until the condition holds. Returns whether it does.
    @discardableResult
    package func run(for limit: Duration, until isDone: () -> Bool = { false }) -> Bool {
        let end = now + limit
        for node in nodes { node.advance() }
        var stepsAtThisTime = 0
        while !isDone(), !isSpinning {
            let timers = nodes.compactMap { node in node.deadline.map { (due: $0, node: node) } }
            let timer = timers.min { $0.due < $1.due }
            guard let due = [planned.last?.due, timer?.due].compactMap({ $0 }).min(), due <= end else {
                now = end
                return false
            }
            stepsAtThisTime = due > now ? 0 : stepsAtThisTime + 1
            isSpinning = stepsAtThisTime > 200_000
            now = max(now, due)
            if planned.last?.due == due { planned.removeLast().action() } else { timer?.node.advance() }
        }
        return !isSpinning
    }

    /// A relay that goes down forgets everything.
    package func set(_ relay: Relay, up: Bool) {
        guard relay.isUp != up else { return }
        (relay.isUp, relay.queues) = (up, [:])
        for node in nodes {
            if up { node.regain(relay.address) } else { node.errands.cutAll(on: relay.address) }
        }
    }

    /// Puts a blob in a queue, as the relay's operator could.
    package func inject(_ blob: Bytes, into mailbox: Mailbox) {
        if mailbox.relay.isLocal, lan == .up {
            _ = try? listener(for: mailbox)?.act { $0.receive(blob, from: mailbox) }
        }
        guard let relay = relay(of: mailbox) else { return }
        relay.load += blob.count
        guard !relay.swallows else { return }
        relay.queues[mailbox.queue, default: []].append(blob)
        let pollers = sharesQueues ? nodes.filter { $0.isPolling(mailbox) } : []
        if pollers.count > 1 {
            let newest = entropy.pick(pollers)
            newest.fetch(mailbox)
            for node in pollers where node !== newest { try? node.act { $0.displaced(mailbox) } }
        }
        for node in nodes {
            node.fetch(mailbox)
            node.errands.serve(mailbox)
        }
    }

    func post(_ blob: Bytes, to mailbox: Mailbox, from node: SimulatedNode) {
        let transit = Transit(blob: blob, mailbox: mailbox, node: node, isUpload: true)
        observe(transit)
        for delay in network(transit) { after(delay) { [unowned self] in inject(blob, into: mailbox) } }
    }

    func listener(for mailbox: Mailbox) -> SimulatedNode? {
        lan == .down ? nil : nodes.first { $0.announced.contains(mailbox) }
    }

    /// Devices notice a moment later.
    func lanChanged() {
        guard !exchange(&isLookPlanned, with: true) else { return }
        after(.milliseconds(300)) { [unowned self] in
            isLookPlanned = false
            for node in nodes { node.lookAround() }
        }
    }

    /// Nil while the relay is down.
    func take(from mailbox: Mailbox) -> [Bytes]? {
        relay(of: mailbox).map { $0.queues.removeValue(forKey: mailbox.queue) ?? [] }
    }

    func relay(of mailbox: Mailbox) -> Relay? {
        relays.first { $0.isUp && $0.address.host == mailbox.relay.host }
    }
}

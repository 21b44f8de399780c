import Basics
import Pair
import Wire

/// One node's errands, carried out as over a connection: a batch arrives whole or not at all, and whatever the network
/// loses ends the errand as a failure.
package final class SimulatedErrands {
    private static let cut = Failure(.failed, .relayUnreachable, "the simulated connection was cut", remedy: "")
    private static let full = Failure(.failed, .relayFull, "the simulated relay is full", remedy: "")
    private static let requestTime = Duration.milliseconds(10)

    private struct Running {
        let errand: Errand
        /// Tells it from an errand of an earlier run that had the same id.
        let serial: Int
        /// It is a fetch that the relay is holding.
        var isWaiting = false
        /// It is a fetch whose blobs the relay has deleted.
        var isLoaded = false
    }

    /// Asked about each answer that holds blobs. True loses them, after the relay has deleted them.
    package var cutsFetch: (Mailbox, [Bytes]) -> Bool = { _, _ in false }
    /// How many there have been.
    package private(set) var count = 0
    /// The posts, and the fetches that do not wait.
    package private(set) var countBesidesPolls = 0
    /// The fetches that lost blobs while the node ran on.
    package private(set) var lostFetches = 0

    private unowned let node: SimulatedNode
    private unowned let world: World
    private var running: [Running] = []

    init(of node: SimulatedNode, in world: World) {
        self.node = node
        self.world = world
    }

    func run(_ errand: Errand) {
        count += 1
        let serial = count
        running.append(Running(errand: errand, serial: serial))
        switch errand.task {
        case .post(let blobs):
            countBesidesPolls += 1
            post(blobs, to: errand.mailbox, serial: serial)
        case .fetch(let wait):
            if wait == .zero { countBesidesPolls += 1 }
            world.after(Self.requestTime) { [self] in
                guard let index = running.firstIndex(where: { $0.serial == serial }) else { return }
                running[index].isWaiting = true
                answer(serial, evenIfEmpty: wait == .zero)
                if wait > .zero { world.after(wait) { [self] in answer(serial, evenIfEmpty: true) } }
            }
        }
    }

    func cancel(_ id: Errand.ID) {
        lostFetches += running.count { $0.errand.id == id && $0.isLoaded }
        running.removeAll { $0.errand.id == id }
    }

    func dropAll() { running = [] }

    func cutAll(on relay: RelayAddress? = nil) {
        for open in running where relay == nil || open.errand.mailbox.relay.host == relay?.host {
            finish(open.serial, .failed(Self.cut))
        }
    }

    /// Something has been put in that queue.
    func serve(_ mailbox: Mailbox) {
        for open in running where open.isWaiting && open.errand.mailbox == mailbox {
            // The rest of a batch comes in the same instant.
            world.after(.zero) { [self] in answer(open.serial, evenIfEmpty: false) }
        }
    }

    private func post(_ blobs: [Bytes], to mailbox: Mailbox, serial: Int) {
        let transits = blobs.map { World.Transit(blob: $0, mailbox: mailbox, node: node, isUpload: true) }
        transits.forEach(world.observe)
        guard let delay = delay(of: transits) else { return fail(serial) }
        world.after(delay) { [self] in
            guard let relay = world.relay(of: mailbox) else { return fail(serial) }
            guard !relay.isFull else { return finish(serial, .failed(Self.full)) }
            for blob in blobs { world.inject(blob, into: mailbox) }
            world.after(Self.requestTime) { [self] in finish(serial, .answered(relayTime: node.relayTime)) }
        }
    }

    /// A node that sleeps keeps its fetch at the relay, which hands blobs to it in vain.
    private func answer(_ serial: Int, evenIfEmpty: Bool) {
        guard let index = running.firstIndex(where: { $0.serial == serial && $0.isWaiting }) else { return }
        let mailbox = running[index].errand.mailbox
        let taken = world.take(from: mailbox)
        guard taken?.isEmpty != true || evenIfEmpty else { return }
        running[index].isWaiting = false
        running[index].isLoaded = taken?.isEmpty == false
        guard let blobs = taken, blobs.isEmpty || !cutsFetch(mailbox, blobs),
            let delay = delay(of: blobs.map { World.Transit(blob: $0, mailbox: mailbox, node: node, isUpload: false) })
        else { return fail(serial) }
        world.after(delay) { [self] in finish(serial, .answered(relayTime: node.relayTime), bringing: blobs) }
    }

    /// Nil if the network loses any of them.
    private func delay(of transits: [World.Transit]) -> Duration? {
        let delays = transits.map { world.network($0).first }
        return delays.contains(nil) ? nil : delays.compactMap(\.self).max() ?? Self.requestTime
    }

    private func fail(_ serial: Int) {
        world.after(Self.requestTime) { [self] in finish(serial, .failed(Self.cut)) }
    }

    /// A sleeping node learns of the failure when it wakes.
    private func finish(_ serial: Int, _ outcome: Errand.Outcome, bringing blobs: [Bytes] = []) {
        guard !node.isAsleep, let index = running.firstIndex(where: { $0.serial == serial }) else { return }
        let ended = running.remove(at: index)
        let id = ended.errand.id
        if ended.isLoaded, blobs.isEmpty { lostFetches += 1 }
        try? node.act { device in
            for blob in blobs { device.receive(blob, for: id) }
            device.finish(errand: id, outcome)
        }
    }
}

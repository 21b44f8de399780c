import Basics
import Pair
import Simulation
import Wire

/// Shorthand for the tests of letters.
extension World {
    /// The blobs in one queue of a letterbox today, on the first relay.
    func blobs(in queue: LetterQueue, of letterbox: Letterbox) -> [Bytes] {
        guard let today = letterbox.stepped(to: unixTime / 86400) else { return [] }
        return relays[0].queues[today.mailbox(queue, on: relays[0].address).queue] ?? []
    }

    /// Those of the first queue, and then those of the spare.
    func copies(in letterbox: Letterbox) -> [Int] { LetterQueue.allCases.map { blobs(in: $0, of: letterbox).count } }

    /// The nodes sleep meanwhile, which is quicker to simulate.
    func skip(_ time: Duration) {
        for node in nodes { node.sleep() }
        run(for: time)
        for node in nodes { node.wake() }
    }
}

extension SimulatedNode {
    var heldLetterbox: Letterbox? { device?.pairings.heldLetterboxes.first }
    var unreadMessages: [Message] { device?.unread(limit: .max) ?? [] }
    var gapMarks: [Bool?] { unreadMessages.map { $0.letter?.isAfterGap } }

    @discardableResult
    func leave(bodiesOf sizes: [Int]) throws -> [MessageID] {
        try act { try $0.send(sizes.map { Bytes(repeating: 1, count: $0) }, to: $0.peerID(), asLetters: true) }
    }

    /// Why such letters are refused. Nil if they are taken.
    func refusal(ofBodies sizes: [Int] = [1]) throws -> LetterObstacle? {
        do {
            try leave(bodiesOf: sizes)
            return nil
        } catch DeviceError.cannotLeave(let obstacle, _) {
            return obstacle
        }
    }
}

/// A device with a send key, whose first looks are over.
struct KeyOwner {
    let world: World
    let node: SimulatedNode
    let key: SendKey

    init() throws {
        world = try World(seed: 1)
        node = try world.addNode()
        key = try node.createSendKey()
        world.run(for: .seconds(12))
    }

    /// By a process of its own.
    func post(_ text: String) {
        SimulatedPoster(key, in: world).post(Bytes(text.utf8))
        world.run(for: .seconds(1))
    }
}

import Basics
import Pair

/// One person in a `LetterScenario`, through all their restarts and devices.
final class Correspondent {
    /// A fault that waits for a fetch which brings something.
    struct Ambush {
        /// How many such fetches it lets pass.
        var patience: Int
        /// Nil cuts the fetch.
        let crashAfter: Duration?
    }

    private(set) var node: SimulatedNode
    var ambush: Ambush?
    /// Of every hundred writes.
    var writeFaults = 0
    var lastFailedWrite: Instant?
    /// The last arrival that the ledger was told of.
    var lastSeen: (life: Int, arrival: UInt64) = (0, 0)

    private var earlierLives = 0
    private var earlierLostFetches = 0
    private var crashes = 0

    init(_ node: SimulatedNode) { self.node = node }

    /// Counts the starts of all their daemons.
    var life: Int { earlierLives + node.run }
    /// Counts the crashes and cut fetches, each of which may cost a letter one copy.
    var blows: Int { crashes + earlierLostFetches + node.errands.lostFetches }
    var isAwake: Bool { node.isRunning && !node.isAsleep }
    var isReleased: Bool { !node.capabilities.contains(.letters) }

    func noteCrash() { crashes += 1 }

    func crash() {
        if node.isRunning { noteCrash() }
        node.kill()
    }

    /// A move drops the unread messages and puts none back, as a crash does.
    func replaceNode(with new: SimulatedNode) {
        noteCrash()
        earlierLives = life
        earlierLostFetches += node.errands.lostFetches
        node = new
    }
}

import Basics
import Wire

/// What has been left, or is being left, for one contact, and how much of a relay that takes.
struct LeftLetters {
    struct Entry {
        enum Content {
            case message(waitsForPredecessor: Bool)
            /// It keeps what its message had, since the outbox has let go of that.
            case withdrawal(predecessor: UInt64?, sent: Int64)
        }

        var content: Content
        /// The latest.
        var parcel: Parcel
        /// Of one blob.
        let size: Int
        /// How often it has been left in this letterbox. Each time takes two blobs.
        var rounds = 1
        /// A relay has taken both copies.
        var isLeft = false
        /// There has been an outage since, so the relay may have lost them.
        var isDoubted = false
        /// Its sender has been told that it cannot be left.
        var obstacle: LetterObstacle?

        var isMessage: Bool { if case .message = content { true } else { false } }
        var waitsForPredecessor: Bool { if case .message(true) = content { true } else { false } }
    }

    private(set) var entries: [UInt64: Entry] = [:]
    private var blobs = 0
    private var bytes = 0

    var numbers: [UInt64] { entries.keys.sorted() }

    subscript(number: UInt64) -> Entry? { entries[number] }

    func hasRoom(forBodies sizes: [Int]) -> Bool {
        let needed = sizes.reduce(0) { $0 + 2 * SealedLetter.blobSize(bodySize: $1) }
        return blobs + 2 * sizes.count <= Limits.letterBlobs && bytes + needed <= Limits.letterBytes
    }

    /// Starts a round for that number, in place of any that is under way.
    mutating func add(_ number: UInt64, _ content: Entry.Content, bodySize: Int) -> Parcel {
        let earlier = remove(number)
        var entry = Entry(
            content: content, parcel: Parcel(number: number), size: SealedLetter.blobSize(bodySize: bodySize))
        if let earlier, earlier.isMessage == entry.isMessage {
            entry.rounds += earlier.rounds
            entry.isLeft = earlier.isLeft
        }
        entries[number] = entry
        blobs += 2 * entry.rounds
        bytes += 2 * entry.rounds * entry.size
        return entry.parcel
    }

    @discardableResult
    mutating func remove(_ number: UInt64) -> Entry? {
        let entry = entries.removeValue(forKey: number)
        guard let entry else { return nil }
        entry.parcel.isWanted = false
        blobs -= 2 * entry.rounds
        bytes -= 2 * entry.rounds * entry.size
        return entry
    }

    mutating func noteLeft(_ number: UInt64) {
        entries[number]?.isLeft = true
        entries[number]?.obstacle = nil
    }

    mutating func note(_ obstacle: LetterObstacle?, for number: UInt64) { entries[number]?.obstacle = obstacle }

    mutating func doubt() {
        for (number, entry) in entries where entry.isLeft { entries[number]?.isDoubted = true }
    }
}

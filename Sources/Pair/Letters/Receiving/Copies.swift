import Basics
import Wire

/// The unread letters that have come from one pair of queues, and which of the two still holds each.
struct Copies {
    struct Copy {
        let id: MessageID
        var sealed: SealedLetter
        /// Of its blob.
        let size: Int
        /// Orders the letters as they came.
        fileprivate let serial: Int
    }

    private var letters: [MessageID: Copy] = [:]
    /// For each queue, the letters that it is not known to hold.
    private var missing: [LetterQueue: Set<MessageID>] = [:]
    private var lastSerial = 0
    /// The sum of the sizes of `letters`.
    private(set) var size = 0
    /// The copies of read letters that lie in the spare.
    private(set) var clutter = (count: 0, bytes: 0)
    private(set) var lastRead: Instant?
    /// Whether a new letter in the first is sure to have its copy in the spare. From a fetch of the spare until the first
    /// is empty it is not, since that fetch, or the last before a crash, may have lost the copy.
    private var isSpareWhole = true

    var isEmpty: Bool { letters.isEmpty }

    func areMissing(from queue: LetterQueue) -> Bool { missing[queue]?.isEmpty == false }

    /// The oldest first, and at least one.
    func missing(from queue: LetterQueue, upTo limit: Int) -> [Copy] {
        let all = (missing[queue] ?? []).compactMap { letters[$0] }.sorted { $0.serial < $1.serial }
        var batch: [Copy] = []
        var total = 0
        for copy in all {
            total += copy.size
            guard batch.isEmpty || total <= limit else { break }
            batch.append(copy)
        }
        return batch
    }

    mutating func beginFetch(from queue: LetterQueue) {
        if missing[queue]?.count != letters.count { missing[queue] = Set(letters.keys) }
        guard queue == .spare else { return }
        clutter = (0, 0)
        isSpareWhole = false
    }

    mutating func firstWasEmptied() { isSpareWhole = true }

    /// The relay may have lost both queues.
    mutating func doubt() {
        for queue in LetterQueue.allCases { missing[queue] = Set(letters.keys) }
    }

    /// Returns whether it is new here. Its sender has put a new letter in the other queue too.
    mutating func add(_ sealed: SealedLetter, id: MessageID, size: Int, from queue: LetterQueue) -> Bool {
        guard letters[id] == nil else {
            letters[id]?.sealed = sealed
            return false
        }
        insert(sealed, id: id, size: size)
        missing[queue, default: []].insert(id)
        if queue == .first, !isSpareWhole { missing[.spare, default: []].insert(id) }
        return true
    }

    /// They lie in neither of these queues yet.
    mutating func adopt(_ other: Copies) {
        for copy in other.letters.values.sorted(by: { $0.serial < $1.serial }) where letters[copy.id] == nil {
            insert(copy.sealed, id: copy.id, size: copy.size)
            for queue in LetterQueue.allCases { missing[queue, default: []].insert(copy.id) }
        }
    }

    mutating func posted(_ batch: [Copy], to queue: LetterQueue, at now: Instant) {
        for copy in batch {
            if letters[copy.id]?.serial == copy.serial {
                missing[queue]?.remove(copy.id)
            } else {
                addClutter(size: copy.size, at: now)
            }
        }
    }

    /// A letter has come that was read already.
    mutating func noteRead(size: Int, from queue: LetterQueue, at now: Instant) {
        if queue == .first, isSpareWhole { addClutter(size: size, at: now) }
    }

    /// The letter has been read.
    mutating func remove(_ id: MessageID, at now: Instant) {
        let copy = letters.removeValue(forKey: id)
        guard let copy else { return }
        size -= copy.size
        if missing[.spare]?.contains(id) != true { addClutter(size: copy.size, at: now) }
        for queue in LetterQueue.allCases { missing[queue]?.remove(id) }
        // An emptied dictionary keeps its memory, and a new one has none.
        if letters.isEmpty { (letters, missing) = ([:], [:]) }
    }

    private mutating func insert(_ sealed: SealedLetter, id: MessageID, size: Int) {
        lastSerial += 1
        letters[id] = Copy(id: id, sealed: sealed, size: size, serial: lastSerial)
        self.size += size
    }

    private mutating func addClutter(size: Int, at now: Instant) {
        clutter = (clutter.count + 1, clutter.bytes + size)
        lastRead = now
    }
}

import Basics
import Wire

/// Which of one sender's messages were read or withdrawn, so that another copy is not shown again.
///
/// A run's numbers are stored only once it is known to have left a letter. Until then no copy outlives the run's
/// sessions, and reading causes no write.
struct ReadLog {
    private struct Run {
        var numbers = RangeSet<UInt64>()
        /// The day of its last change, or of its latest letter if that is later.
        var day: Int64
    }

    /// Numbers of one run that were read in a row on one day. Most reading only makes it longer, which is far cheaper
    /// than a change to a `RangeSet`.
    private struct Streak {
        let run: RunID
        let day: Int64
        var numbers: Range<UInt64>
    }

    private static let unstoredRunLimit = 8
    /// A stored range ends below 2^56, so the very last number is remembered only while the daemon runs.
    private static let storable: Range<UInt64> = 0..<(1 << 56) - 1

    private var runs: [RunID: Run] = [:]
    /// It goes on from a range that is in `runs` already.
    private var streak: Streak?
    /// Those of `runs` that have left no letter, oldest first.
    private var unstored: [RunID] = []
    /// Whether `encoded` has changed since `noteStored`.
    private(set) var hasChanged = false

    init() {}

    func contains(_ id: MessageID) -> Bool {
        if let streak, streak.run == id.run, streak.numbers.contains(id.number) { return true }
        return runs[id.run]?.numbers.contains(id.number) ?? false
    }

    mutating func insert(_ numbers: Range<UInt64>, of run: RunID, on day: Int64) {
        if let streak, streak.run == run, streak.day == day, streak.numbers.upperBound == numbers.lowerBound {
            self.streak?.numbers = streak.numbers.lowerBound..<numbers.upperBound
        } else {
            endStreak()
            record(numbers, of: run, on: day)
            if !numbers.isEmpty { streak = Streak(run: run, day: day, numbers: numbers) }
        }
        if !unstored.contains(run) { hasChanged = true }
    }

    private mutating func endStreak() {
        let ended = streak.take()
        if let ended { runs[ended.run]?.numbers.insert(contentsOf: ended.numbers) }
    }

    private mutating func record(_ numbers: Range<UInt64>, of run: RunID, on day: Int64) {
        if runs[run] == nil {
            unstored.append(run)
            if unstored.count > Self.unstoredRunLimit { runs[unstored.removeFirst()] = nil }
        }
        runs[run, default: Run(day: day)].numbers.insert(contentsOf: numbers)
        halveIfOverLimit(run)
        keep(run, through: day)
    }

    /// The run has left a letter on that day.
    mutating func noteLetter(of run: RunID, on day: Int64) {
        if let index = unstored.firstIndex(of: run) {
            unstored.remove(at: index)
            hasChanged = true
        }
        keep(run, through: day)
    }

    mutating func noteStored() { hasChanged = false }

    mutating func forget(before day: Int64) {
        endStreak()
        let old = runs.filter { $0.value.day < day && !unstored.contains($0.key) }
        for run in old.keys { runs[run] = nil }
        if old.values.contains(where: { !$0.numbers.isEmpty }) { hasChanged = true }
    }

    /// Forgets the oldest runs that exceed the limit.
    mutating func trim() {
        endStreak()
        var excess = runs.reduce(-LetterLimits.storedRanges) { sum, run in
            unstored.contains(run.key) ? sum : sum + run.value.numbers.ranges.count
        }
        guard excess > 0 else { return }
        for (id, run) in storedRuns {
            guard excess > 0 else { break }
            runs[id] = nil
            excess -= run.numbers.ranges.count
        }
    }

    /// Forgets the lower numbers of a run that is over the limit by itself, whether it is stored or not.
    private mutating func halveIfOverLimit(_ run: RunID) {
        guard let count = runs[run]?.numbers.ranges.count, count > LetterLimits.storedRanges,
            let middle = runs[run]?.numbers.ranges[count / 2].lowerBound
        else { return }
        runs[run]?.numbers.remove(contentsOf: 0..<middle)
    }

    private mutating func keep(_ run: RunID, through day: Int64) {
        let latest = max(day, runs[run]?.day ?? day)
        runs[run, default: Run(day: latest)].day = latest
    }

    /// Oldest first.
    private var storedRuns: [(key: RunID, value: Run)] {
        runs.filter { !$0.value.numbers.isEmpty && !unstored.contains($0.key) }
            .sorted { ($0.value.day, $0.key) < ($1.value.day, $1.key) }
    }

    /// Each run is `run (8) || varint day || varint count || ( varint gap || varint length )*`.
    var encoded: Bytes {
        var whole = self
        whole.endStreak()
        var bytes = Bytes()
        for (id, run) in whole.storedRuns {
            bytes.append(bigEndian: id)
            bytes.append(varint: UInt64(clamping: run.day))
            bytes.append(ranges: run.numbers.ranges.map { $0.clamped(to: Self.storable) }.filter { !$0.isEmpty })
        }
        return bytes
    }

    init(_ bytes: Bytes) throws(Malformed) {
        var reader = ByteReader(bytes)
        while !reader.isAtEnd {
            let id: RunID = try reader.bigEndian()
            let day = Int64(try reader.varint())
            runs[id] = Run(numbers: RangeSet(try reader.ranges(limit: LetterLimits.storedRanges)), day: day)
        }
    }
}

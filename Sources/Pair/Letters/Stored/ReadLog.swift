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

    private static let unstoredRunLimit = 8
    /// A stored range ends below 2^56, so the very last number is remembered only while the daemon runs.
    private static let storable: Range<UInt64> = 0..<(1 << 56) - 1

    private var runs: [RunID: Run] = [:]
    /// Those of `runs` that have left no letter, oldest first.
    private var unstored: [RunID] = []
    /// Whether `encoded` has changed since `noteStored`.
    private(set) var hasChanged = false

    init() {}

    func contains(_ id: MessageID) -> Bool { runs[id.run]?.numbers.contains(id.number) ?? false }

    mutating func insert(_ numbers: Range<UInt64>, of run: RunID, on day: Int64) {
        if runs[run] == nil {
            unstored.append(run)
            if unstored.count > Self.unstoredRunLimit { runs[unstored.removeFirst()] = nil }
        }
        runs[run, default: Run(day: day)].numbers.insert(contentsOf: numbers)
        halveIfOverLimit(run)
        keep(run, through: day)
        if !unstored.contains(run) { hasChanged = true }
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
        let old = runs.filter { $0.value.day < day && !unstored.contains($0.key) }
        for run in old.keys { runs[run] = nil }
        if old.values.contains(where: { !$0.numbers.isEmpty }) { hasChanged = true }
    }

    /// Forgets the oldest runs that exceed the limit.
    mutating func trim() {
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
        var bytes = Bytes()
        for (id, run) in storedRuns {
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

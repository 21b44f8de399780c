import Basics
import CSystem
import Glibc
import Net
import Synchronization

/// Holds the budget to the truth. Charges alone do not bound a process: blobs that are fetched out of turn leave holes
/// too small for the next ones. So the resident size is measured often, and has a limit of its own.
final class MemoryGauge: Sendable {
    /// When the heap was last trimmed, and the extremes since.
    private struct Trim {
        let time: Instant
        /// Of the resident size over the charges.
        var leastExcess: Int
        var mostUsed: Int
    }

    private static let leastGain = 1 << 20
    /// A limit below this leaves no room for the program itself, so it is allowed the difference.
    private static let leastProcess = 32 << 20

    private let budget: MemoryBudget
    /// Open from the start, since descriptors may run out.
    private let statistics = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)
    /// The same file of each process that an upgrade has left. They count against the limit too.
    private let elders: [Int32]
    private let lastTrim = Locked<Trim?>(nil)
    private let programSize = Atomic(0)

    init(budget: MemoryBudget, elders: [Int32] = []) {
        self.budget = budget
        self.elders = elders
        dyad_keep_heap(8 << 20)
    }

    /// Often enough that the process cannot outgrow the limit between two measurements.
    var isDue: Bool { budget.demand.load(ordering: .relaxed) > budget.limit / 64 }

    func measure(now: Instant) {
        budget.demand.store(0, ordering: .relaxed)
        let allowance = max(0, Self.leastProcess - budget.limit)
        lastTrim.withLock { last in
            var size = residentSize
            let used = budget.used
            let others = eldersSize
            if last == nil { programSize.store(size, ordering: .relaxed) }
            budget.fixed.store(max(0, programSize.load(ordering: .relaxed) + others - allowance), ordering: .relaxed)
            var trim = last ?? Trim(time: now, leastExcess: size, mostUsed: used)
            // Trimming walks the whole heap, so it waits until there is something to gain.
            let hasGrownSlack = size - used > trim.leastExcess + Self.leastGain
            let hasDrained = trim.mostUsed > 2 * used + Self.leastGain
            if hasGrownSlack || hasDrained, now - trim.time >= .seconds(size > budget.limit / 8 * 7 ? 0.1 : 1) {
                dyad_trim_heap()
                size = residentSize
                trim = Trim(time: now, leastExcess: size - used, mostUsed: used)
            }
            trim.leastExcess = min(trim.leastExcess, max(0, size - used))
            trim.mostUsed = max(trim.mostUsed, used)
            last = trim
            budget.resident.store(size + others - allowance, ordering: .relaxed)
        }
    }

    /// Whether the limit is large enough to bound the process, and not only the charges.
    var boundsProcess: Bool { budget.limit >= Self.leastProcess }
    var residentSize: Int { Self.size(in: statistics) }
    var eldersSize: Int { elders.reduce(0) { $0 + Self.size(in: $1) } }

    /// What a new program measures this process and its living elders by. It could not open these files itself where
    /// /proc hides other processes, as it does under the systemd unit.
    var filesForSuccessor: [Int32] { (elders + [statistics]).filter { Self.size(in: $0) > 0 } }

    /// Gives back all that can be given back at once.
    func shrink() {
        dyad_trim_heap()
        dyad_drop_program_pages()
    }

    /// Zero where there is no /proc, and for a process that has ended.
    private static func size(in statistics: Int32) -> Int {
        var text = Bytes(repeating: 0, count: 128)
        let count = pread(statistics, &text, text.count, 0)
        let pages = text.prefix(max(0, count)).split(separator: 32).dropFirst().first?.decimal ?? 0
        return pages * Int(getpagesize())
    }
}

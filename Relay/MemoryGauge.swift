import Basics
import CSystem
import Glibc
import Net

/// Holds the budget to the truth. Charges alone do not bound a process: blobs that are fetched out of turn leave holes
/// too small for the next ones. So the resident size is measured often, and what it has beyond the charges counts too.
final class MemoryGauge: Sendable {
    /// A limit below this leaves no room for the program itself, so it is allowed the difference.
    private static let leastProcess = 32 << 20

    private let budget: MemoryBudget
    /// Open from the start, since descriptors may run out.
    private let statistics = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)
    private let lastTrim = Locked((time: Instant(milliseconds: 0), excess: 0))

    init(budget: MemoryBudget) { self.budget = budget }

    /// Often enough that the process cannot outgrow the limit between two measurements.
    var isDue: Bool { budget.demand.load(ordering: .relaxed) > budget.limit / 64 }

    func measure(now: Instant) {
        budget.demand.store(0, ordering: .relaxed)
        lastTrim.withLock { last in
            var excess = self.excess
            // Trimming walks the whole heap, so it waits until there is something to gain.
            if excess > last.excess + (1 << 20), now - last.time >= .seconds(excess > budget.limit / 8 ? 0.1 : 1) {
                dyad_trim_heap()
                excess = self.excess
                last = (now, excess)
            }
            last.excess = min(last.excess, excess)
            budget.unaccounted.store(max(0, excess - max(0, Self.leastProcess - budget.limit)), ordering: .relaxed)
        }
    }

    /// Zero where there is no /proc.
    private var excess: Int {
        var text = Bytes(repeating: 0, count: 128)
        let count = pread(statistics, &text, text.count, 0)
        let pages = text.prefix(max(0, count)).split(separator: 32).dropFirst().first?.decimal ?? 0
        return max(0, pages * Int(getpagesize()) - budget.used)
    }
}

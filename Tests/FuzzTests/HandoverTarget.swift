import Basics
import CSystem
import Glibc
import Simulation

@testable import Net
@testable import dyad_relay

extension Target {
    /// What a relay's two programs tell each other in an upgrade.
    static let handover = Self(
        "handover",
        [
            .roundTrip("greetings", seeds: try Vectors.hex("relay-upgrade", "greeting")) { try Greeting($0).encoded },
            .roundTrip("readiness", seeds: try Vectors.hex("relay-upgrade", "readiness")) { try Readiness($0).encoded },
            snapshots(of: "relay") { try Bells(budget: $0) },
            snapshots(of: "guests") { try Bells(budget: $0) },
            snapshots(of: "waker") { try Subscriptions(servers: [PushAddress("https://push.example/up")], budget: $0) },
        ])
}

private func snapshots(of role: String, desk: @escaping @Sendable (MemoryBudget) throws -> any WakeDesk) -> Parser {
    @Sendable func restore(_ file: Int32) throws -> Snapshot.Holdings {
        let budget = MemoryBudget(limit: 8 << 20)
        let holdings = Snapshot.Holdings(
            store: Store(budget: budget, lifetime: .minutes(2), queueRate: 0), desk: try desk(budget),
            metrics: Metrics())
        let memory = try SnapshotMemory(file: file, isForReading: true)
        try SnapshotReader.restore(memory, from: .predecessor, into: holdings)
        budget.snapshots.claim(memory)
        return holdings
    }

    return Parser("snapshots: \(role)", seeds: try Vectors.hex("relay-upgrade", role)) { input in
        let files = [dyad_memory_file("given"), dyad_memory_file("rewritten")]
        defer { for file in files { close(file) } }
        try Descriptor(files[0], name: "a snapshot").write(input)
        let first = try restore(files[0])
        let totals = first.store.totals
        let wakeIDs = first.desk?.count

        try SnapshotWriter(first).write(to: files[1])
        try require(first.store.budget.shares.current.allSatisfy { $0.used == 0 }, "a written blob leaves its share")
        guard let second = try? restore(files[1]) else { throw Violation("what is written can be restored") }
        try require(second.store.totals == totals && second.desk?.count == wakeIDs, "nothing is lost on the way")
    }
}

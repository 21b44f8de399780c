import Basics
import Net
import Testing

@testable import dyad_relay

@Suite struct WakeTableTests {
    @Test func entriesExpireUnlessRenewedAndAFullTableRefusesWithoutEvicting() throws {
        let (budget, start) = (MemoryBudget(limit: 64 << 20), Instant(milliseconds: 0))
        let names = (0..<3).map { QueueName(Bytes(repeating: $0, count: 32), at: 0) }
        var table = WakeTable<Int>(bytes: 2 * WakeTable<Int>.entryCost, budget: budget)
        #expect(try table.put(1, for: [names[0], names[1]], now: start))
        #expect(throws: Refusal.wakeTableFull) { try table.put(2, for: [names[1], names[2]], now: start) }
        #expect(names.map { table.value(for: $0, now: start) } == [1, 1, nil])

        #expect(try !table.put(3, for: [names[0]], now: start + .days(1)))
        #expect(names.map { table.value(for: $0, now: start + Wake.life) } == [3, nil, nil])
        table.sweep(now: start + Wake.life)
        #expect(table.count == 1 && budget.used == WakeTable<Int>.entryCost)
        table.sweep(now: start + .days(1) + Wake.life)
        #expect(table.count == 0 && budget.used == 0)
    }
}
